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

/* A small shape in any two colours. Its pixels are 0 where any colour will do, or else 1 or 2.
 * Its middle row begins with 1 and 2, and the centre that it stands for is so far right of and below that 1. */
enum { SHAPE_ROWS = 3, SHAPE_COLUMNS = 7 };
typedef struct {
    uint8_t pixels[SHAPE_ROWS][SHAPE_COLUMNS], right, down;
} Shape;

/* What is looked at: a console's last frame or, if there is one, a whole screen of colour numbers. */
typedef struct {
    const Console *console;
    const Cartridge *cartridge;
    const uint8_t *picture;
} Source;

typedef struct {
    const Point (*offsets)[SAMPLES_PER_PIXEL]; /* from the centre, for each pixel */
    size_t height, width;
    uint64_t colours; /* a bit for each colour: the centre is the rounded mean place of their pixels */
    const Shape *shapes; /* if there are none, it is given by the first of these to be seen */
    size_t shape_count;
    Point centre;     /* or else it is this */
    bool is_grid;     /* may be set only if sampling_is_grid says so */
} Sampling;

/* Whether the samples lie in rows and columns, two by two for each pixel. That is much faster. */
bool sampling_is_grid(const Sampling *sampling);
/* Write the rounded mean shade of each pixel's samples. Outside the view's lines a sample is 0. */
void view_sample(Source now, Canvas *canvas, View view, const Sampling *sampling, uint8_t *out);
/* The same, followed by a second picture: the share of each pixel's samples that have moved since `earlier`.
 * If neither the colours nor a shape is to be seen now, the centre is where the colours were then. */
void view_sample_motion(Source now, Source earlier, Canvas canvases[2], View view, const Sampling *sampling, uint8_t *out);

#endif
