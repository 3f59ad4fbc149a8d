"""Peak extra megabytes for a 400 x 400-word pair, forward and backward: python memory.py ours|port"""

import re
import sys
from pathlib import Path

import torch
from port import build_port

from bimpm_hf import BiMPMConfig, BiMPMForSequenceClassification
from bimpm_hf.models.vocabulary import FIRST_WORD

VOCABULARY = 1000

model = (
    build_port(VOCABULARY)
    if sys.argv[1] == "port"
    else BiMPMForSequenceClassification(BiMPMConfig(vocab_size=VOCABULARY))
)
peaks = []
for words in (4, 400):  # the short pair pays what any first call costs
    first, second = torch.randint(FIRST_WORD, VOCABULARY, (2, 1, words))
    if sys.argv[1] == "port":
        logits = model({"text_left": first, "text_right": second})
    else:
        logits = model(
            torch.cat([first, second], 1), token_type_ids=(torch.arange(2 * words) // words)[None]
        ).logits
    logits.sum().backward()
    # Linux only. The portable `getrusage` starts from the peak of the process that ran this one.
    peaks.append(int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]))
print((peaks[1] - peaks[0]) / 1024)
