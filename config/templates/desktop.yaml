# Needs `hutch image build desktop`.
description: A screen with Chromium and a terminal, which the agent and a person share. It has base too.
image: desktop
skills: [browser, skill-creator]
desktop: true
max:
  network: {allow: ['*']}
# A person may close a window any number of times, and it comes back.
services:
  - name: screen
    # A copied disk has the lock and the socket of a server that is not there. All clients come
    # from one address, so a blacklist would shut out everyone.
    command: >-
      rm -f /tmp/.X0-lock /tmp/.X11-unix/X0;
      exec Xtigervnc :0 -geometry "${DESKTOP_SIZE:-1280x800}" -depth 24 -desktop hutch -nolisten tcp
      -rfbport 5900 -localhost -SecurityTypes None -AlwaysShared -AcceptSetDesktopSize=0 -SendPrimary=0
      -UseBlacklist=0
    ready: {port: 5900}
  - name: window-manager
    argv: [jwm]
    ready: {command: xdotool get_num_desktops}
    max_restarts: 1000
  - name: terminal
    argv: [lxterminal, --no-remote, --title=Terminal]
    ready: {command: xdotool search --onlyvisible --class lxterminal}
    max_restarts: 1000
  - name: browser
    command: >-
      rm -f ~/.config/desktop-browser/Singleton*;
      exec desktop-browser about:blank
    ready:
      command: >-
        xdotool search --onlyvisible --class chromium &&
        curl -fs --noproxy '*' localhost:9222/json/version
      timeout_ms: 60000
    max_restarts: 1000
