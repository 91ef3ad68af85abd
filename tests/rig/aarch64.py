"""Runs a static AArch64 program in an emulator, and records it as tests/tools/shadow.c does."""

import struct

import unicorn
from unicorn import arm64_const as arm

PID = 100
STACK, STACK_BYTES = 0x7f00000000, 0x10000
REGISTERS = [getattr(arm, f"UC_ARM64_REG_{name}")
             for name in [*(f"X{n}" for n in range(31)), "SP", "PC"]]

IP, TID, TIME, CALLCHAIN, REGS_USER, STACK_USER, IDENTIFIER = (
    1 << bit for bit in (0, 1, 2, 5, 12, 13, 16))
MMAP, SAMPLE, ATTR, FEATURE = 1, 9, 64, 80
FEATURE_ARCH, MISC_USER, SAMPLE_ID_ALL, CONTEXT_USER = 6, 2, 1 << 18, 2**64 - 512
BL, RET, BRK = 0b100101, 0xd65f03c0, 0xd4200000


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def record(kind, body):
    body += bytes(-len(body) % 8)
    return struct.pack("<IHH", kind, MISC_USER, 8 + len(body)) + body


def attr(identifier, fields):
    sample_type = IDENTIFIER | IP | TID | TIME | fields
    head = struct.pack("<II", 1, 96) + words(0, 1, sample_type, 0, SAMPLE_ID_ALL, 0, 0, 0, 0)
    return record(ATTR, head + words(2**len(REGISTERS) - 1, STACK_BYTES // 2, identifier))


def load(machine, program):
    """Maps the program, and yields an MMAP record for its code."""
    image = program.read_bytes()
    table, count = struct.unpack_from("<32xQ16xH", image)
    for at in range(table, table + 56 * count, 56):
        kind, flags, offset, address, _, size, extent = struct.unpack_from("<II5Q", image, at)
        if kind == 1:
            machine.mem_map(address & ~0xfff, (address % 0x1000 + extent + 0xfff) & ~0xfff)
            machine.mem_write(address, image[offset:offset + size])
        if kind == 1 and flags & 1:
            name = bytes(program) + bytes(8 - len(bytes(program)) % 8)
            thread = PID << 32 | PID
            yield record(MMAP, words(thread, address, size, offset) + name + words(thread, 0, 1))


def step(program):
    """Returns a perf.data pipe."""
    machine = unicorn.Uc(unicorn.UC_ARCH_ARM64, unicorn.UC_MODE_ARM)
    out = [b"PERFILE2" + words(16), attr(1, REGS_USER | STACK_USER), attr(2, CALLCHAIN),
           record(FEATURE, words(FEATURE_ARCH) + struct.pack("<I12s", 12, b"aarch64")),
           *load(machine, program)]
    calls = []

    def on_instruction(_, pc, *__):
        values = [machine.reg_read(register) for register in REGISTERS]
        copy = bytes(machine.mem_read(values[31], STACK + STACK_BYTES - values[31]))
        common = words(pc, PID << 32 | PID, len(out))
        out.append(record(SAMPLE, words(1) + common + words(2, *values, len(copy)) + copy
                          + words(len(copy))))
        out.append(record(SAMPLE, words(2) + common
                          + words(len(calls) + 2, CONTEXT_USER, pc, *reversed(calls))))
        instruction = int.from_bytes(machine.mem_read(pc, 4), "little")
        if instruction >> 26 == BL:
            calls.append(pc + 4)
        elif instruction == RET:
            calls.pop()
        elif instruction == BRK:
            machine.emu_stop()

    machine.mem_map(STACK, STACK_BYTES)
    machine.reg_write(arm.UC_ARM64_REG_SP, STACK + STACK_BYTES - 16)
    machine.hook_add(unicorn.UC_HOOK_CODE, on_instruction)
    machine.emu_start(struct.unpack_from("<24xQ", program.read_bytes())[0], 0)
    return b"".join(out)
