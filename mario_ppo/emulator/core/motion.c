#include "motion.h"

#include <string.h>

enum { COMPARED = SCREEN_WIDTH - MOST_SCROLL }; /* the columns further right may just have come into view */
enum { TEAR_COST = 8 };                         /* the differences that a line's own scrolling must save */

static int differences(const uint8_t *earlier, const uint8_t *now, int scroll) {
    uint8_t count = 0; /* a narrow sum vectorises best */
    for (int x = 0; x < COMPARED; x++) count = (uint8_t)(count + (now[x] != earlier[x + scroll]));
    return count;
}

static int screen_scroll(const Canvas *earlier, const Canvas *now) {
    int best = 0, fewest = SCREEN_WIDTH * SCREEN_HEIGHT;
    for (int scroll = 0; scroll <= MOST_SCROLL; scroll++) {
        int count = 0;
        for (int y = now->bottom - 1 - (now->bottom - 1 - now->top) % SCROLL_LINE_PITCH;
             y >= now->top && count < fewest; y -= SCROLL_LINE_PITCH) /* the ground rules most of them out at once */
            count += differences(earlier->pixels[y], now->pixels[y], scroll);
        if (count < fewest) best = scroll, fewest = count;
    }
    return best;
}

/* A picture holds parts of two passes of the beam, which may have scrolled by a little more or less. */
static int line_scroll(const uint8_t *earlier, const uint8_t *now, int usual) {
    int best = usual, fewest = differences(earlier, now, usual) - TEAR_COST;
    for (int scroll = usual - 1; scroll <= usual + 1 && fewest > 0; scroll += 2) {
        if (scroll < 0 || scroll > MOST_SCROLL) continue;
        int count = differences(earlier, now, scroll);
        if (count < fewest) best = scroll, fewest = count;
    }
    return best;
}

void mark_motion(Canvas *earlier, const Canvas *now) {
    int usual = screen_scroll(earlier, now);
    for (int y = now->top; y < now->bottom; y++) {
        if (!now->wanted[y]) continue;
        const uint8_t *before = earlier->pixels[y] + line_scroll(earlier->pixels[y], now->pixels[y], usual);
        uint8_t moved[SCREEN_WIDTH] = {0};
        for (int x = 0; x < COMPARED; x++) moved[x] = now->pixels[y][x] != before[x] ? 255 : 0;
        memcpy(earlier->pixels[y], moved, SCREEN_WIDTH);
    }
}
