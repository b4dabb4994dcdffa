/* From each kind of file but a PNG to a PDF in the workshop. */
#pragma once

#include "render_source.h"
#include "workshop.h"

#define RENDER_PDF "document.pdf"

/* Makes RENDER_PDF. */
int convert_to_pdf(struct workshop *workshop, const struct source *source, struct error *err);

/* For a JPEG, which needs no program. */
int convert_jpeg(const struct source *source, struct error *err);
