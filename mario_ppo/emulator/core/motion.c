#include "motion.h"

#include <string.h>

enum { COMPARED = SCREEN_WIDTH - MOST_SCROLL }; /* the columns further right may just have come into view */
enum { TEAR_COST = 8 };                         /* the differences that a line's own scrolling must save */

static int differences(const uint8_t *earlier, const uint8_t *now, int scroll) {
    uint8_t count = 0; /* a narrow sum vectorises best */
    for (int x = 0; x < COMPARED; x++) count = (uint8_t)(count + (now[x] != earlier[x + scroll]));
    return count;
}

/* The least scroll with the fewest differences. Lines are counted from the bottom up, and only for the scroll that
 * is in the lead, so the ground rules most of them out at once. */
static int screen_scroll(const Canvas *earlier, const Canvas *now) {
    int counts[MOST_SCROLL + 1] = {0}, lines[MOST_SCROLL + 1];
    for (int scroll = 0; scroll <= MOST_SCROLL; scroll++)
        lines[scroll] = now->bottom - 1 - (now->bottom - 1 - now->top) % SCROLL_LINE_PITCH;
    for (;;) {
        int best = 0, rival = SCREEN_WIDTH * SCREEN_HEIGHT;
        for (int scroll = 1; scroll <= MOST_SCROLL; scroll++)
            if (counts[scroll] < counts[best]) best = scroll;
        if (lines[best] < now->top) return best;
        for (int scroll = 0; scroll <= MOST_SCROLL; scroll++)
            if (scroll != best && counts[scroll] < rival) rival = counts[scroll];
        for (int *y = &lines[best]; *y >= now->top && counts[best] <= rival; *y -= SCROLL_LINE_PITCH)
            counts[best] += differences(earlier->pixels[*y], now->pixels[*y], best);
    }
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
        if (!memcmp(now->pixels[y], earlier->pixels[y] + usual, COMPARED)) { /* as on most lines */
            memset(earlier->pixels[y], 0, SCREEN_WIDTH);
            continue;
        }
        const uint8_t *before = earlier->pixels[y] + line_scroll(earlier->pixels[y], now->pixels[y], usual);
        uint8_t moved[SCREEN_WIDTH] = {0};
        for (int x = 0; x < COMPARED; x++) moved[x] = now->pixels[y][x] != before[x] ? 255 : 0;
        memcpy(earlier->pixels[y], moved, SCREEN_WIDTH);
    }
}
