"""Writes repeatable, moderately compressible lines of words. Usage: make_text.py FILE MB"""

import random
import sys

source = random.Random(1)
words = ["".join(source.choices("abcdefghijklmnop", k=source.randint(3, 9))) for _ in range(4000)]
lines = [(" ".join(source.choices(words, k=9)) + "\n").encode() for _ in range(60000)]
with open(sys.argv[1], "wb") as file:
    while file.tell() < int(sys.argv[2]) * 10**6:
        file.write(b"".join(source.choices(lines, k=2000)))
