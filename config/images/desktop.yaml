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
  BROWSER: desktop-open
  DISPLAY: ':0'
  # There is no bus, and GTK would look for one.
  NO_AT_BRIDGE: '1'
setup: |
  # fontconfig compares a directory's time to the nanosecond, and an image keeps whole seconds.
  find -L /usr/share/fonts /usr/local/share/fonts -type d -exec touch -d "@$(date +%s)" {} +
  fc-cache --really-force --system-only

  cat >/usr/local/bin/desktop-browser <<'END'
  #!/bin/sh
  # Starts the shared browser, or hands its arguments to the one that runs.
  profile=$HOME/.config/desktop-browser
  # A new profile would download a dictionary, even with spelling turned off.
  if [ ! -e "$profile/Default/Preferences" ]; then
    mkdir -p "$profile/Default"
    echo '{"spellcheck": {"dictionaries": [], "dictionary": ""}}' >"$profile/Default/Preferences"
  fi
  calls_home=AutofillServerCommunication,NetworkTimeServiceQuerying,OptimizationHints
  calls_home=$calls_home,OptimizationGuideModelExecution,OptimizationGuideOnDeviceModel
  # Chromium's own sandbox needs namespaces, which a session cannot make.
  exec chromium --no-sandbox --user-data-dir="$profile" \
    --remote-debugging-port=9222 --remote-allow-origins=http://localhost:9222 \
    --no-first-run --start-maximized --hide-crash-restore-bubble --password-store=basic \
    --disable-gpu --disable-smooth-scrolling --disable-backgrounding-occluded-windows \
    --disable-quic --disable-background-networking --disable-component-update \
    --component-updater=url-source=about:blank --disable-sync --disable-breakpad \
    --disable-features="$calls_home" --log-level=3 "$@"
  END

  cat >/usr/local/bin/desktop-open <<'END'
  #!/bin/sh
  # Opens addresses or files in the shared browser. It waits for one that is starting, since a
  # second would take its profile.
  curl -fsS -o /dev/null --noproxy '*' --retry 30 --retry-delay 1 --retry-connrefused \
    localhost:9222/json/version && exec desktop-browser "$@"
  END
  chmod +x /usr/local/bin/desktop-browser /usr/local/bin/desktop-open
  mkdir -p /usr/local/share/applications
  sed 's|^Exec=[^ ]*|Exec=desktop-open|' /usr/share/applications/chromium.desktop \
    >/usr/local/share/applications/chromium.desktop

  # Debian's keys would turn on Google's services.
  rm -f /etc/chromium.d/apikeys
  mkdir -p /etc/chromium/policies/managed
  cat >/etc/chromium/policies/managed/desktop.json <<'END'
  {
    "AlternateErrorPagesEnabled": false,
    "AutofillAddressEnabled": false,
    "AutofillCreditCardEnabled": false,
    "BackgroundModeEnabled": false,
    "BrowserNetworkTimeQueriesEnabled": false,
    "BrowserSignin": 0,
    "CommandLineFlagSecurityWarningsEnabled": false,
    "ComponentUpdatesEnabled": false,
    "DefaultSearchProviderEnabled": false,
    "DnsOverHttpsMode": "off",
    "GenAILocalFoundationalModelSettings": 1,
    "MetricsReportingEnabled": false,
    "NetworkPredictionOptions": 2,
    "NewTabPageLocation": "about:blank",
    "PasswordManagerEnabled": false,
    "PromotionsEnabled": false,
    "SafeBrowsingProtectionLevel": 0,
    "SpellcheckEnabled": false,
    "TranslateEnabled": false
  }
  END

  cat >/usr/share/lxterminal/lxterminal.conf <<'END'
  [general]
  fontname=DejaVu Sans Mono 11
  bgcolor=#15181e
  fgcolor=#dfe3ea
  color_preset=Custom
  hidemenubar=true
  hidescrollbar=true
  geometry_columns=110
  geometry_rows=32
  scrollback=10000
  END
  colours=(2c333e f07178 8fd18a e8c675 7aa9f7 c99bf2 6fd0d8 dfe3ea)
  for n in {0..15}; do
    echo "palette_color_$n=#$([ "$n" = 8 ] && echo 7d8796 || echo "${colours[n % 8]}")"
  done >>/usr/share/lxterminal/lxterminal.conf

  cat >/etc/jwm/system.jwmrc <<'END'
  <?xml version="1.0"?>
  <JWM>
    <IconPath>/usr/share/icons/hicolor/48x48/apps</IconPath>
    <IconPath>/usr/share/icons/hicolor/128x128/apps</IconPath>
    <RootMenu onroot="13" height="28">
      <Program icon="chromium" label="New browser window">desktop-open</Program>
      <Program icon="lxterminal" label="New terminal">lxterminal --no-remote</Program>
    </RootMenu>
    <Group><Option>centered</Option></Group>
    <Tray x="0" y="-1" height="32" autohide="off">
      <Spacer width="8"/><TrayButton label="Open…">root:1</TrayButton><Spacer width="16"/>
      <TaskList maxwidth="260"/>
      <Clock format="%H:%M"/><Spacer width="8"/>
    </Tray>
    <Desktops width="1" height="1"><Background type="solid">#39424f</Background></Desktops>
    <WindowStyle decorations="flat">
      <Font>DejaVu Sans-10</Font><Width>2</Width><Height>26</Height><Corner>0</Corner>
      <Foreground>#9aa4b2</Foreground><Background>#232831</Background><Outline>#232831</Outline>
      <Active>
        <Foreground>#ffffff</Foreground><Background>#2c333e</Background><Outline>#2c333e</Outline>
      </Active>
    </WindowStyle>
    <TrayStyle decorations="flat">
      <Font>DejaVu Sans-10</Font>
      <Foreground>#dfe3ea</Foreground><Background>#1b1f26</Background><Outline>#1b1f26</Outline>
      <Active><Foreground>#ffffff</Foreground><Background>#39424f</Background></Active>
    </TrayStyle>
    <TaskListStyle decorations="flat" list="all" group="false">
      <Font>DejaVu Sans-10</Font>
      <Foreground>#b8c0cc</Foreground><Background>#1b1f26</Background><Outline>#1b1f26</Outline>
      <Active>
        <Foreground>#ffffff</Foreground><Background>#39424f</Background><Outline>#39424f</Outline>
      </Active>
    </TaskListStyle>
    <MenuStyle decorations="flat">
      <Font>DejaVu Sans-10</Font>
      <Foreground>#dfe3ea</Foreground><Background>#1b1f26</Background><Outline>#1b1f26</Outline>
      <Active><Foreground>#ffffff</Foreground><Background>#39424f</Background></Active>
    </MenuStyle>
    <PopupStyle enabled="false"/>
    <FocusModel>click</FocusModel>
    <MoveMode coordinates="off" mask="">opaque</MoveMode>
    <ResizeMode coordinates="off">opaque</ResizeMode>
    <Key key="Up">up</Key><Key key="Down">down</Key>
    <Key key="Return">select</Key><Key key="Escape">escape</Key>
    <Key mask="A" key="Tab">nextstacked</Key><Key mask="A" key="F4">close</Key>
    <Mouse context="title" button="1">move</Mouse>
    <Mouse context="title" button="11">maximize</Mouse>
    <Mouse context="border" button="1">resize</Mouse>
    <Mouse context="close" button="-1">close</Mouse>
    <Mouse context="maximize" button="-1">maximize</Mouse>
    <Mouse context="minimize" button="-1">minimize</Mouse>
  </JWM>
  END
