# A screen with a browser and a terminal. The template `desktop` starts them.
extends: base
packages:
  - chromium
  - fontconfig
  - fonts-dejavu-core
  - fonts-liberation2
  - fonts-noto-cjk
  - fonts-noto-color-emoji
  - jwm
  - lxterminal
  - python3-websocket
  - python3-xlib
  - scrot
  - tigervnc-standalone-server
  - xclip
  - xdotool
env:
  BROWSER: desktop-browser
  DISPLAY: ':0'
  # There is no bus, and GTK would look for one.
  NO_AT_BRIDGE: '1'
setup: |
  # fontconfig compares a directory's time to the nanosecond, and an image keeps whole seconds.
  find -L /usr/share/fonts /usr/local/share/fonts -type d -exec touch -d "@$(date +%s)" {} +
  fc-cache --really-force --system-only

  cat >/usr/local/bin/desktop-browser <<'END'
  #!/bin/sh
  # Starts the shared browser, or opens its arguments in the one that runs.
  # Chromium's own sandbox needs namespaces, which a session cannot make.
  exec chromium --no-sandbox --user-data-dir="$HOME/.config/desktop-browser" \
    --remote-debugging-port=9222 --remote-allow-origins=http://localhost:9222 \
    --no-first-run --start-maximized --hide-crash-restore-bubble --password-store=basic \
    --disable-gpu --disable-quic --disable-background-networking --disable-component-update \
    --disable-sync --disable-breakpad --log-level=3 "$@"
  END
  chmod +x /usr/local/bin/desktop-browser

  mkdir -p /etc/chromium/policies/managed
  cat >/etc/chromium/policies/managed/desktop.json <<'END'
  {
    "BrowserSignin": 0,
    "CommandLineFlagSecurityWarningsEnabled": false,
    "DefaultSearchProviderEnabled": false,
    "NewTabPageLocation": "about:blank"
  }
  END
