"""What training does only for a model on a pretrained encoder."""
