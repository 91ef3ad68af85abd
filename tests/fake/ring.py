"""The kernel's end of a perf ring."""

import mmap
import os

# Indexes of the control page's 64-bit words.
OFFSET, DATA_HEAD, DATA_TAIL, DATA_OFFSET, DATA_SIZE = 2, 128, 129, 130, 131


class Ring:
    def __init__(self, owner, size):
        self.owner, self.size = owner, size
        self.fd = os.memfd_create("ring")
        os.ftruncate(self.fd, mmap.PAGESIZE + size)
        memory = memoryview(mmap.mmap(self.fd, 0))
        self.control = memory[:mmap.PAGESIZE].cast("Q")  # An item is stored in one go.
        self.data = memory[mmap.PAGESIZE:]
        self.control[OFFSET] = owner.id
        self.control[DATA_OFFSET] = mmap.PAGESIZE
        self.control[DATA_SIZE] = size
        self.watermark = min(owner.attr.watermark and owner.attr.wakeup or size // 2, size)
        self.head = self.woken_at = 0
        self.unreported_losses = 0

    @property
    def room(self):
        return self.size - 1 - (self.head - self.control[DATA_TAIL])

    def write(self, data):
        start = self.head % self.size
        before_end = min(len(data), self.size - start)
        data = memoryview(data)
        self.data[start:start + before_end] = data[:before_end]
        if before_end < len(data):
            self.data[:len(data) - before_end] = data[before_end:]
        self.head += len(data)
        self.control[DATA_HEAD] = self.head
        if self.head - self.woken_at > self.watermark:
            self.woken_at += self.watermark
            self.owner.wake()
