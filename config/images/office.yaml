# For documents, spreadsheets, slides and data.
extends: base
packages:
  - fontconfig
  - fonts-crosextra-caladea
  - fonts-crosextra-carlito
  - fonts-dejavu-core
  - fonts-liberation2
  - fonts-noto-cjk
  - libreoffice-calc-nogui
  - libreoffice-impress-nogui
  - libreoffice-writer-nogui
  - poppler-data
  - poppler-utils
  - python3-docx
  - python3-lxml
  - python3-matplotlib
  - python3-openpyxl
  - python3-pandas
  - python3-pdfminer
  - python3-pil
  - python3-pycryptodome
  - python3-pypdf
  - python3-reportlab
  - python3-xlrd
  - python3-xlsxwriter
  - python3-yaml
setup: |
  # fontconfig compares a directory's time to the nanosecond, and an image keeps whole seconds.
  find -L /usr/share/fonts /usr/local/share/fonts -type d -exec touch -d "@$(date +%s)" {} +
  fc-cache --really-force --system-only
  for account in root user; do
    runuser -u $account -- python3 -c 'import matplotlib.font_manager'
  done
