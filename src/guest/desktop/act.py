"""Carries out one action on the X display, as the session's user. The daemon has checked the shape
of the request, which is the input. The output is "WIDTH HEIGHT X Y", a newline, and any screenshot
in base64."""

import base64
import contextlib
import fcntl
import json
import os
import select
import subprocess
import sys
import time
import unicodedata
from typing import Any, Dict, Iterator, List, NoReturn, Sequence, Tuple

from Xlib import X, XK
from Xlib.display import Display
from Xlib.error import XError
from Xlib.protocol.event import ClientMessage, MappingNotify

EXIT_REFUSED = 3
UNICODE_KEYSYMS = 0x1000000
BUTTONS = {"left": 1, "middle": 2, "right": 3}
WHEEL = {"up": 4, "down": 5, "left": 6, "right": 7}
DEFAULT_COUNTS = {"move": 0, "click": 1, "double_click": 2, "scroll": 3}
DRAG_STEPS = 10
KEYS_AT_ONCE = 200
ALIASES = {
    "ctrl": "Control_L", "control": "Control_L", "shift": "Shift_L", "alt": "Alt_L",
    "super": "Super_L", "meta": "Super_L", "cmd": "Super_L", "win": "Super_L", "enter": "Return",
    "esc": "Escape", "del": "Delete", "arrowup": "Up", "arrowdown": "Down", "arrowleft": "Left",
    "arrowright": "Right", "contextmenu": "Menu",
}


def refuse(message: str) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(EXIT_REFUSED)


def keysym_of(character: str) -> int:
    if character in "\n\t":
        return int(XK.XK_Return if character == "\n" else XK.XK_Tab)
    if unicodedata.category(character) == "Cc":
        refuse(f"U+{ord(character):04X} is a control character: press keys with the action key")
    return ord(character) + (UNICODE_KEYSYMS if ord(character) > 0xff else 0)


def keysym_named(name: str) -> int:
    if len(name) == 1:
        return keysym_of(name)
    exact = XK.string_to_keysym(ALIASES.get(name.lower(), name))
    loose = (keysym for known, keysym in vars(XK).items() if known.startswith("XK_")
             and known[3:].replace("_", "").lower() == name.replace("_", "").lower())
    return int(exact or next(loose, 0) or refuse(
        f"there is no key {json.dumps(name)}: name one like Enter, Tab, PageDown, F5 or ctrl+a"))


def parse_chord(chord: str) -> List[int]:
    names = chord.split("+")
    if names[-2:] == ["", ""]:
        names[-2:] = ["+"]
    # People write ctrl+C and mean no shift.
    return [keysym_named(name.lower() if len(names) > 1 and len(name) == 1 and name.isascii()
                         else name) for name in names]


class Keyboard:
    """A character that the layout lacks is put on a spare key for a moment."""

    def __init__(self, display: Any) -> None:
        self.display = display
        self.places: Dict[int, Tuple[int, bool]] = {}
        self.spare: List[int] = []
        info = display.display.info
        # The layout is that of the keyboard that was used last, which may be a person's.
        display.xtest_fake_input(X.KeyRelease, info.min_keycode)
        rows = display.get_keyboard_mapping(info.min_keycode,
                                            info.max_keycode - info.min_keycode + 1)
        for shifted in False, True:
            for code, row in enumerate(rows, info.min_keycode):
                # The second case is what a run that was killed leaves. Chromium ignores code 8.
                if not any(row) or (row[0] == row[1] and row[0] >> 24 == 1):
                    self.spare += [code] if shifted and code > 8 else []
                else:
                    self.places.setdefault(row[shifted], (code, shifted))

    def active_window(self) -> Any:
        active = self.display.screen().root.get_full_property(
            self.display.get_atom("_NET_ACTIVE_WINDOW"), X.AnyPropertyType)
        return self.display.create_resource_object("window", active.value[0] if active else 0)

    def bind(self, keysyms: Dict[int, int]) -> None:
        """Takes the keysym for each code."""
        for code, keysym in keysyms.items():
            self.display.change_keyboard_mapping(code, [(keysym, keysym)])
        # The server does not tell Chromium, which would give pages the keys' old meanings.
        info = self.display.display.info
        self.active_window().send_event(
            MappingNotify(request=X.MappingKeyboard, first_keycode=info.min_keycode,
                          count=info.max_keycode - info.min_keycode + 1), onerror=lambda *_: True)

    def await_reader(self) -> None:
        """Waits until the active window has read its events, since it looks keys up only then."""
        display, root = self.display, self.display.screen().root
        ping = display.get_atom("_NET_WM_PING")
        window = self.active_window()
        try:
            answers = ping in window.get_wm_protocols()
        except XError:
            answers = False
        if not answers:
            time.sleep(0.1)
            return
        root.change_attributes(event_mask=X.SubstructureNotifyMask)
        stamp = time.monotonic_ns() // 1000 % 2**31
        window.send_event(ClientMessage(window=window, client_type=display.get_atom("WM_PROTOCOLS"),
                                        data=(32, [ping, stamp, window.id, 0, 0])),
                          onerror=lambda *_: True)
        deadline = time.monotonic() + 5
        while time.monotonic() < deadline:
            display.sync()
            while display.pending_events():
                event = display.next_event()
                if event.type == X.DestroyNotify or (
                        event.type == X.ClientMessage and list(event.data[1][:2]) == [ping, stamp]):
                    return
            select.select([display], [], [], 0.05)

    @contextlib.contextmanager
    def lent(self, keysyms: Sequence[int], awaited: bool = False) -> Iterator[None]:
        loans = dict(zip(set(keysyms) - set(self.places), self.spare))
        if any(keysym not in self.places and keysym not in loans for keysym in keysyms):
            sys.exit("the keyboard's layout lacks a character, and has no spare key for it")
        if loans:
            self.bind({code: keysym for keysym, code in loans.items()})
        self.places.update({keysym: (code, False) for keysym, code in loans.items()})
        yield
        if loans or awaited:
            self.await_reader()
        if loans:
            self.bind(dict.fromkeys(loans.values(), X.NoSymbol))
        for keysym in loans:
            del self.places[keysym]

    @contextlib.contextmanager
    def held(self, keysyms: Sequence[int]) -> Iterator[None]:
        codes = []
        for keysym in keysyms:
            code, shifted = self.places[keysym]
            codes += [self.places[XK.XK_Shift_L][0], code] if shifted else [code]
        codes = list(dict.fromkeys(codes))
        for code in codes:
            self.display.xtest_fake_input(X.KeyPress, code)
        yield
        for code in reversed(codes):
            self.display.xtest_fake_input(X.KeyRelease, code)

    def press(self, keysyms: Sequence[int]) -> None:
        with self.held(keysyms):
            pass

    def batches(self, keysyms: Sequence[int]) -> Iterator[List[int]]:
        batch: List[int] = []
        for keysym in keysyms:
            missing = {each for each in (*batch, keysym) if each not in self.places}
            if len(batch) == KEYS_AT_ONCE or len(missing) > len(self.spare):
                yield batch
                batch = []
            batch.append(keysym)
        yield batch

    def type(self, text: str) -> None:
        keysyms = [keysym_of(each) for each in text.replace("\r\n", "\n").replace("\r", "\n")]
        is_locked = self.display.screen().root.query_pointer().mask & X.LockMask
        caps_lock = [XK.XK_Caps_Lock] if is_locked else []
        self.press(caps_lock)
        for batch in self.batches(keysyms):
            with self.lent(batch, awaited=True):
                for keysym in batch:
                    self.press([keysym])
        self.press(caps_lock)


def use_pointer(display: Any, request: Dict[str, Any]) -> None:
    def send(kind: int, detail: int = 0, pause_s: float = 0.01, **place: int) -> None:
        display.xtest_fake_input(kind, detail, **place)
        display.sync()
        time.sleep(pause_s)

    action = request["action"]
    button = (WHEEL[request["direction"]] if action == "scroll"
              else BUTTONS[request.get("button", "left")])
    if "x" in request:
        send(X.MotionNotify, x=request["x"], y=request["y"])
    if action == "drag":
        # Programs begin a drag only after some motion, and look for its target on the way.
        send(X.ButtonPress, button, 0.1)
        for step in range(1, DRAG_STEPS + 1):
            x, y = (request[axis] + (request["to_" + axis] - request[axis]) * step // DRAG_STEPS
                    for axis in "xy")
            send(X.MotionNotify, pause_s=0.03 if step < DRAG_STEPS else 0.2, x=x, y=y)
        send(X.ButtonRelease, button)
        return
    for _ in range(request.get("count", DEFAULT_COUNTS[action])):
        send(X.ButtonPress, button)
        send(X.ButtonRelease, button)


def act(display: Any, request: Dict[str, Any]) -> None:
    keyboard = Keyboard(display)
    modifiers = [keysym_named(name) for name in request.get("modifiers", [])]
    if request["action"] == "type":
        keyboard.type(request["text"])
    elif request["action"] == "key":
        chord = modifiers + parse_chord(request["key"])
        with keyboard.lent(chord):
            for _ in range(request.get("count", 1)):
                keyboard.press(chord)
    else:
        with keyboard.held(modifiers):
            use_pointer(display, request)
    display.sync()


def capture() -> bytes:
    return subprocess.run(["scrot", "--silent", "--overwrite", "-"], stdout=subprocess.PIPE,
                          check=True).stdout


def capture_when_still() -> bytes:
    deadline = time.monotonic() + 2
    before, picture = None, b""
    while picture != before and time.monotonic() < deadline:
        time.sleep(0.25)
        before, picture = picture, capture()
    return picture


def main() -> None:
    request = {name: value for name, value in json.load(sys.stdin.buffer).items()
               if value is not None}
    os.environ.setdefault("DISPLAY", ":0")
    # Xlib prints its warnings there.
    with contextlib.redirect_stdout(sys.stderr):
        display = Display()
    root = display.screen().root
    size = root.get_geometry()
    for name, most in ("x", size.width), ("y", size.height):
        for field in name, "to_" + name:
            if request.get(field, 0) >= most:
                refuse(f'"{field}" is {request[field]}, which is off the screen of '
                       f"{size.width} by {size.height}")
    if request["action"] == "screenshot":
        picture = capture()
    else:
        # Two actions at once would mix their keys. Anyone can lock a directory.
        fcntl.flock(os.open("/tmp/.X11-unix", os.O_RDONLY), fcntl.LOCK_EX)
        act(display, request)
        picture = capture_when_still() if request.get("screenshot") else b""
    pointer = root.query_pointer()
    print(size.width, size.height, pointer.root_x, pointer.root_y)
    print(base64.b64encode(picture).decode(), end="")


main()
