"""gdb commands for a process, or a core, whose threads are weft's fibers.

    (gdb) source PREFIX/share/weft/weft-gdb.py
    (gdb) info fibers
    (gdb) fiber ID bt
    (gdb) fiber all bt

Every address and offset comes from the library's `weft_debug`: see
interpose/activation/debug.def. Nothing is ever written to the process.
"""

import contextlib
import itertools
import json
import struct
from dataclasses import dataclass
from typing import Any, Iterator, NamedTuple, Optional

import gdb
import gdb.unwinder

DEBUG_VERSION = 4
LONGEST_NAME = 15
CONTEXT_REGISTERS = ("r12", "r13", "r14", "r15", "rbx", "rbp", "rip")

Registers = dict[str, int]


def read(address: int, size: int) -> bytes:
    return bytes(gdb.selected_inferior().read_memory(address, size))


def read_number(address: int, size: int = 8) -> int:
    return int.from_bytes(read(address, size), "little")


def read_string(address: int) -> str:
    text = gdb.Value(address).cast(gdb.lookup_type("char").pointer())
    return str(text.string())


def read_layout() -> dict[str, int]:
    """The words of weft_debug by name, for a process that has fibers."""
    if gdb.selected_inferior().pid == 0:
        raise gdb.GdbError("There is no process or core.")
    try:
        with temporarily("language", "c"):
            address = int(gdb.parse_and_eval("(unsigned long) &weft_debug"))
    except gdb.error:
        raise gdb.GdbError("This process is not running weft.") from None
    version = read_number(address)
    if version == 0:
        raise gdb.GdbError("This process is still loading weft.")
    if version != DEBUG_VERSION:
        raise gdb.GdbError("This process runs another release of weft: its weft_debug has "
                           f"version {version}, and this script's {DEBUG_VERSION}.")
    names = read_string(read_number(address + 8)).split()
    layout = dict(zip(names, struct.unpack(f"{len(names)}Q", read(address + 16, 8 * len(names)))))
    state = read_number(layout["state"], 1)
    if state == layout["state_active"]:
        return layout
    reason = read_number(layout["aside_reason"])
    if state == layout["state_dormant"] or reason == 0:
        raise gdb.GdbError("There are no fibers: weft is dormant until a thread is started.")
    deed = "gave the threads back" if state == layout["state_given_back"] else "stood aside"
    raise gdb.GdbError(f"There are no fibers: weft {deed}, because {read_string(reason)}.")


@contextlib.contextmanager
def temporarily(parameter: str, value: str) -> Iterator[None]:
    before = gdb.parameter(parameter)
    gdb.execute(f"set {parameter} {value}", to_string=True)
    try:
        yield
    finally:
        gdb.execute(f"set {parameter} {before}", to_string=True)


@dataclass
class Fiber:
    layout: dict[str, int]
    address: int
    record: bytes

    def field(self, name: str, size: int = 8) -> int:
        offset = self.layout["fiber_" + name]
        return int.from_bytes(self.record[offset:offset + size], "little")

    def machine_field(self, name: str, size: int = 8) -> int:
        return read_number(self.field("machine") + self.layout["machine_" + name], size)

    def id(self) -> int:
        """As the program knows it. 0 for a record that is free."""
        inner, home = self.field("id", 4), self.field("home")
        has_real_tid = home != 0 and self.field("known_tid", 4) + inner == 1 << 32
        return read_number(home + self.layout["machine_tid"], 4) if has_real_tid else inner

    def quoted_name(self) -> str:
        offset = self.layout["fiber_name"]
        name = self.record[offset:offset + LONGEST_NAME].partition(b"\0")[0]
        return json.dumps(name.decode(errors="replace"))

    def is_on_machine(self) -> bool:
        return self.field("machine") != 0 and self.machine_field("fiber") == self.address

    def state(self, wait_reasons: list[str]) -> str:
        if self.field("park_state", 4) in (self.layout["parked"], self.layout["asleep_at_home"]):
            reason = wait_reasons[self.field("wait_reason", 1)]
            awaited = self.field("wait_object")
            return f"waiting ({reason})" + (f" on {awaited:#x}" if awaited else "")
        if not self.is_on_machine():
            return "runnable"
        in_call = self.machine_field("status") & self.layout["status_in_call"]
        return "in a system call" if in_call else "running"

    def saved_registers(self) -> Registers:
        """Those of a fiber that is off its M."""
        if self.field("live_vectors", 1):
            # As if called from here, which gdb takes for a signal frame around the program's own.
            return {"rip": self.layout["frame_unwinder"] + 1, "rsp": self.field("frame")}
        end = self.field("context") + self.layout["context_size"]
        count = len(CONTEXT_REGISTERS)
        values = struct.unpack(f"{count}Q", read(end - 8 * count, 8 * count))
        return dict(zip(CONTEXT_REGISTERS, values), rsp=end)


def live_fibers(layout: dict[str, int]) -> Iterator[Fiber]:
    size = layout["fiber_size"]
    for index in range(read_number(layout["chunk_count"], 4)):
        chunk = read_number(layout["chunks"]) + index * layout["chunk_size"]
        first = read_number(chunk + layout["chunk_fibers"])
        records = read(first, size * layout["fibers_per_chunk"])
        for offset in range(0, len(records), size):
            fiber = Fiber(layout, first + offset, records[offset:offset + size])
            if fiber.id() != 0:
                yield fiber


@contextlib.contextmanager
def selection_kept() -> Iterator[None]:
    thread, level = gdb.selected_thread(), gdb.selected_frame().level()
    try:
        yield
    finally:
        thread.switch()
        gdb.execute(f"select-frame level {level}")


class KernelThreads:
    """Finds the thread that a fiber is on.

    The thread pointer is out of date if the program has moved it, and the tid is another in another
    pid namespace. So both are tried.
    """

    def __init__(self, layout: dict[str, int]) -> None:
        self.by_pointer: dict[int, gdb.InferiorThread] = {}
        self.by_tid: dict[int, gdb.InferiorThread] = {}
        with selection_kept():
            for thread in gdb.selected_inferior().threads():
                if thread.ptid[1] >= layout["first_fiber_id"]:
                    continue  # in a core, gdb lists glibc's threads too, with no registers
                thread.switch()
                self.by_pointer[int(gdb.newest_frame().read_register("fs_base"))] = thread
                self.by_tid[thread.ptid[1]] = thread

    def running(self, fiber: Fiber) -> Optional[gdb.InferiorThread]:
        if not fiber.is_on_machine():
            return None
        return (self.by_pointer.get(fiber.field("thread_pointer"))
                or self.by_tid.get(fiber.machine_field("tid", 4)))


class FrameId(NamedTuple):
    sp: gdb.Value
    pc: gdb.Value


class Graft(gdb.unwinder.Unwinder):
    """Shows a fiber's stack as the callers of the selected thread's innermost frame.

    gdb cannot unwind from registers of our choosing, and those of a core cannot be changed. This is
    also a frame filter, which hides the frames that are not the fiber's.
    """

    def __init__(self) -> None:
        super().__init__("weft")
        self.enabled = False
        self.priority = 1000
        self.registers: Registers = {}
        self.stock_level = 0  # of the innermost frame that is not inlined
        self.first_level = 0  # of the fiber's own frames

    def __call__(self, pending: Any) -> Optional[Any]:
        if pending.level() != self.stock_level:
            return None
        # The lowest stack address, or gdb may take the fiber's frames for a corrupt stack.
        rsp = pending.read_register("rsp")
        caller = pending.create_unwind_info(
            FrameId(gdb.Value(1).cast(rsp.type), pending.read_register("rip")))
        for name in ("rsp", *CONTEXT_REGISTERS):
            value = gdb.Value(struct.pack("Q", self.registers.get(name, 0)),
                              pending.read_register(name).type)
            caller.add_saved_register(name, value)
        return caller

    def filter(self, frames: Iterator[Any]) -> Iterator[Any]:
        return itertools.dropwhile(lambda each: each.inferior_frame().level() < self.first_level,
                                   frames)

    @contextlib.contextmanager
    def of(self, fiber: Fiber) -> Iterator[None]:
        frame = gdb.newest_frame()
        while frame.type() == gdb.INLINE_FRAME:
            frame = frame.older()
        self.stock_level = frame.level()
        self.first_level = self.stock_level + (2 if fiber.field("live_vectors", 1) else 1)
        self.registers = fiber.saved_registers()
        self.enabled = True
        try:
            gdb.invalidate_cached_frames()
            gdb.execute(f"select-frame level {self.first_level}")
            yield
        finally:
            self.enabled = False
            gdb.invalidate_cached_frames()


class InfoFibers(gdb.Command):
    """List weft's fibers: id, name, state, and the thread that each is on, if any."""

    def __init__(self) -> None:
        super().__init__("info fibers", gdb.COMMAND_STATUS, gdb.COMPLETE_NONE)

    def invoke(self, argument: str, from_tty: bool) -> None:
        if argument:
            raise gdb.GdbError("Usage: info fibers")
        layout = read_layout()
        wait_reasons = read_string(layout["wait_reasons"]).split()
        threads = KernelThreads(layout)
        gdb.write(f"{'Id':<10} {'Thread':<6} {'Name':<17} State\n")
        for fiber in live_fibers(layout):
            thread = threads.running(fiber)
            gdb.write(f"{fiber.id():<10} {thread.num if thread else '-':<6} "
                      f"{fiber.quoted_name():<17} {fiber.state(wait_reasons)}\n")


class FiberCommand(gdb.Command):
    """Run a command that looks at a stack, such as "bt", on one of weft's fibers or on all.
Usage: fiber ID|all COMMAND
The ids are those of "info fibers". COMMAND must not resume the program."""

    def __init__(self, graft: Graft) -> None:
        super().__init__("fiber", gdb.COMMAND_STACK, gdb.COMPLETE_COMMAND)
        self.graft = graft

    def invoke(self, argument: str, from_tty: bool) -> None:
        words = argument.split(maxsplit=1)
        if len(words) != 2 or not (words[0].isdecimal() or words[0].lower() == "all"):
            raise gdb.GdbError("Usage: fiber ID|all COMMAND")
        which, command = words
        layout = read_layout()
        threads = KernelThreads(layout)
        if which.isdecimal():
            fiber = next((each for each in live_fibers(layout) if each.id() == int(which)), None)
            if fiber is None:
                raise gdb.GdbError(f"There is no fiber {which}.")
            self.apply(command, fiber, threads)
            return
        wait_reasons = read_string(layout["wait_reasons"]).split()
        for fiber in live_fibers(layout):
            gdb.write(f"\nFiber {fiber.id()} {fiber.quoted_name()}, {fiber.state(wait_reasons)}:\n")
            self.apply(command, fiber, threads)

    def apply(self, command: str, fiber: Fiber, threads: KernelThreads) -> None:
        try:
            with selection_kept(), contextlib.ExitStack() as scope:
                if thread := threads.running(fiber):
                    thread.switch()
                else:
                    scope.enter_context(self.graft.of(fiber))
                gdb.execute(command)
        except gdb.error as error:
            raise gdb.GdbError(str(error)) from None


def install() -> None:
    graft = Graft()
    gdb.unwinder.register_unwinder(None, graft, replace=True)
    gdb.frame_filters[graft.name] = graft
    InfoFibers()
    FiberCommand(graft)
    # weft preempts with SIGURG, and catches unpatched system calls with SIGSYS.
    gdb.execute("handle SIGURG SIGSYS nostop noprint pass", to_string=True)


install()
