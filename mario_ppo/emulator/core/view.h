/* What a policy sees of a console's last frame: the screen made smaller, or samples around a point.
 * The canvas is only room to work in. */
#ifndef VIEW_H
#define VIEW_H

#include "console.h"
#include "motion.h"

typedef struct {
    const uint8_t *shades; /* the byte for each of COLOUR_COUNT colours */
    int top, bottom;       /* the lines that are seen */
} View;

/* Write the rounded mean shade of each `cell` x `cell` square. `cell` is 1, 2, 4, 8 or 16. */
void view_shrink(const Console *console, const Cartridge *cartridge, Canvas *canvas, View view, int cell, uint8_t *out);

enum { SAMPLES_PER_PIXEL = 4 };

typedef struct {
    int32_t x, y;
} Point;

typedef struct {
    const Point (*offsets)[SAMPLES_PER_PIXEL]; /* from the centre, for each pixel */
    size_t height, width;
    uint64_t colours; /* a bit for each colour: the centre is the rounded mean place of their pixels */
    Point centre;     /* or this, if there are none */
    bool is_grid;     /* may be set only if sampling_is_grid says so */
} Sampling;

/* Whether the samples lie in rows and columns, two by two for each pixel. That is much faster. */
bool sampling_is_grid(const Sampling *sampling);
/* Write the rounded mean shade of each pixel's samples. Outside the view's lines a sample is 0. */
void view_sample(const Console *console, const Cartridge *cartridge, Canvas *canvas, View view,
                 const Sampling *sampling, uint8_t *out);
/* The same, followed by a second picture: the share of each pixel's samples that have moved since `earlier`.
 * If the colours are not to be seen now, the centre is where they were then. */
void view_sample_motion(const Console *console, const Console *earlier, const Cartridge *cartridge, Canvas canvases[2],
                        View view, const Sampling *sampling, uint8_t *out);

#endif
