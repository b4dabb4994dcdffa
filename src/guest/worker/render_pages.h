/* The pages of RENDER_PDF, counted and drawn by poppler. */
#pragma once

#include "render_convert.h"

#define RENDER_PNG "page.png"

/* Gives how many there are. */
int pages_count(struct workshop *workshop, const struct source *source, struct error *err);

/* Makes RENDER_PNG, of a page that there is. */
int pages_draw(struct workshop *workshop, const struct source *source, uint32_t number,
               uint32_t dpi, struct error *err);
