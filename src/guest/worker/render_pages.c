#include "render_pages.h"

#include "hutch/base/memory.h"
#include "hutch/base/number.h"

#include <string.h>
#include <unistd.h>

enum { POINTS_PER_INCH = 72, MAX_SIDE_PIXELS = 5000 };

static int check_programs(const struct source *source, struct error *err)
{
    static const char *const programs[] = {"pdftoppm", "pdfinfo"};
    for (size_t i = 0; i < COUNT_OF(programs); i++) {
        auto_free char *name = memory_format("%s (poppler)", programs[i]);
        if (!workshop_find((const char *const[]){programs[i], NULL}))
            return workshop_refuse_missing(name, source->path, err);
    }
    return 0;
}

static int run_poppler(struct workshop *workshop, const struct source *source,
                       const char *const *argv, struct error *err)
{
    int rc = workshop_run(workshop, argv, err);
    if (rc <= 0)
        return rc;
    const char *words = workshop_last_words(workshop);
    return strstr(words, "Incorrect password") ? source_refuse_locked(source, err)
                                               : source_refuse_damaged(source, words, err);
}

/* What follows the key in pdfinfo's output. The last counts, since a title may hold any text. */
static const char *value_of(const struct workshop *workshop, const char *key)
{
    const char *value = "";
    for (const char *at = buffer_text(&workshop->said); (at = strstr(at, key));)
        value = at += strlen(key);
    return value;
}

int pages_count(struct workshop *workshop, const struct source *source, struct error *err)
{
    int rc = check_programs(source, err);
    if (rc == 0)
        rc = run_poppler(workshop, source, (const char *const[]){"pdfinfo", RENDER_PDF, NULL}, err);
    if (rc < 0)
        return rc;
    uint64_t count = number_min(strtoull(value_of(workshop, "Pages: "), NULL, 10), INT32_MAX);
    return count ? (int)count : source_refuse_damaged(source, "it has no pages", err);
}

/* From a line like "Page    3 size:  612 x 792 pts". */
static double longer_side_inches(const struct workshop *workshop, uint32_t number)
{
    auto_free char *key = memory_format("\nPage %4u size:", number);
    char *rest = NULL;
    double width = strtod(value_of(workshop, key), &rest);
    double height = strtod(rest + strspn(rest, " x"), NULL);
    return (width > height ? width : height) / POINTS_PER_INCH;
}

int pages_draw(struct workshop *workshop, const struct source *source, uint32_t number,
               uint32_t dpi, struct error *err)
{
    auto_free char *page = memory_format("%u", number);
    const char *const measure[] = {"pdfinfo", "-f", page, "-l", page, RENDER_PDF, NULL};
    int rc = run_poppler(workshop, source, measure, err);
    if (rc < 0)
        return rc;
    double inches = longer_side_inches(workshop, number);
    auto_free char *resolution =
        memory_format("%f", inches * dpi > MAX_SIDE_PIXELS ? (MAX_SIDE_PIXELS - 1) / inches : dpi);
    const char *const draw[] = {"pdftoppm", "-png",     "-singlefile", "-cropbox", "-f", page,
                                "-r",       resolution, RENDER_PDF,    "page",     NULL};
    (void)unlink(RENDER_PNG);
    return run_poppler(workshop, source, draw, err);
}
