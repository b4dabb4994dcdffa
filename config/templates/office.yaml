# Needs `hutch image build office`.
description: For documents, spreadsheets, slides and data. It has base, LibreOffice, pandas and fonts.
image: office
skills: [docx, pdf, xlsx, pptx, data-analysis, skill-creator]
max:
  network: {allow: ['*']}
