#include "picture.h"

#include <string.h>

#if defined(__GNUC__) && defined(__x86_64__) && !defined(PLAIN_C)
#define HAVE_SSSE3_PATH
#include <tmmintrin.h>
#endif

/* A line is composed as palette entries, with one more bit for "a sprite has claimed this". */
enum { ENTRY_COLOUR = 0x03, ENTRY_SPRITE = 0x10, ENTRY_BITS = 0x1F, ENTRY_CLAIMED = 0x20 };
enum { MARGIN = 8 };

/* The choice of sprites that the PPU would make for each line but the first. */
static void sort_sprites(Canvas *canvas, const Ppu *ppu) {
    memset(canvas->line_sprites, 0, sizeof canvas->line_sprites);
    for (unsigned index = ppu->oam_address / 4u; index < SPRITE_COUNT; index++) {
        int top = ppu_sprite(ppu, index).y + 1, bottom = top + ppu_sprite_height(ppu);
        for (int line = top; line < bottom && line < SCREEN_HEIGHT; line++) {
            LineSprites *chosen = &canvas->line_sprites[line];
            if (chosen->count < SPRITES_PER_LINE) chosen->indices[chosen->count++] = (uint8_t)index;
        }
    }
}

static void prepare(Canvas *canvas, const Ppu *ppu) {
    for (int entry = 0; entry < 32; entry++)
        canvas->palette_shades[entry] = canvas->shades[ppu->palette[entry & ENTRY_COLOUR ? entry : 0] % COLOUR_COUNT];
    sort_sprites(canvas, ppu);
    canvas->fetched_address = -1;
    canvas->prepared = true;
}

/* ---- Background ---- */

static void fetch_tiles(Canvas *canvas, const Ppu *ppu) {
    canvas->fetched_address = ppu->address & 0xFFF;
    for (int i = 0; i < TILES_PER_SPAN; i++) {
        unsigned address = scrolled_right(ppu->address, i);
        unsigned attributes = ppu->name_tables[0x3C0 | (address & 0x400) | (address >> 4 & 0x38) | (address >> 2 & 7)];
        unsigned quadrant_shift = (address >> 4 & 4) | (address & 2);
        canvas->tiles[i] = ppu->name_tables[address & 0x7FF];
        canvas->tile_palettes[i] = (attributes >> quadrant_shift & 3) * UINT64_C(0x0404040404040404);
    }
}

static void compose_background(uint8_t *line, Canvas *canvas, const Ppu *ppu, const Cartridge *cartridge, int left,
                               int right) {
    if (canvas->fetched_address != (ppu->address & 0xFFF)) fetch_tiles(canvas, ppu);
    const uint8_t *first_tile = ppu_tile_row(ppu, cartridge, 0);
    for (int i = 0, x = left - ((ppu->fine_x + left) & 7); x < right; i++, x += 8) {
        uint64_t entries; /* eight pixels at once */
        memcpy(&entries, first_tile + canvas->tiles[i] * sizeof cartridge->tile_pixels[0], 8);
        entries |= canvas->tile_palettes[i];
        memcpy(line + x, &entries, 8);
    }
    if (!(ppu->mask & MASK_BACKGROUND_EDGE)) memset(line, 0, EDGE);
}

/* ---- Sprites ---- */

static void compose_sprites(uint8_t *line, const Ppu *ppu, const Cartridge *cartridge, int left, int right) {
    for (int i = 0; i < ppu->line_sprites.count; i++) {
        Sprite sprite = ppu_sprite(ppu, ppu->line_sprites.indices[i]);
        Planes planes = ppu_sprite_planes(ppu, cartridge, sprite);
        unsigned palette = ENTRY_CLAIMED | ENTRY_SPRITE | (sprite.attributes & SPRITE_PALETTE) * 4u;
        for (int x = sprite.x > left ? sprite.x : left; x < sprite.x + 8 && x < right; x++) {
            unsigned colour = ppu_sprite_pixel(ppu, sprite, planes, x);
            if (!colour || (line[x] & ENTRY_CLAIMED)) continue;
            bool hidden = (sprite.attributes & SPRITE_BEHIND) && (line[x] & ENTRY_COLOUR);
            line[x] = (uint8_t)(hidden ? line[x] | (unsigned)ENTRY_CLAIMED : palette | colour);
        }
    }
}

/* ---- From palette entries to the caller's shades ---- */

#ifdef HAVE_SSSE3_PATH
__attribute__((target("ssse3"))) static void shade_line_ssse3(uint8_t *out, const uint8_t *line, const uint8_t *shades) {
    __m128i background = _mm_loadu_si128((const __m128i *)shades);
    __m128i sprites = _mm_loadu_si128((const __m128i *)(shades + ENTRY_SPRITE));
    __m128i sprite_bit = _mm_set1_epi8(ENTRY_SPRITE);
    for (int x = 0; x < SCREEN_WIDTH; x += 16) {
        __m128i entries = _mm_loadu_si128((const __m128i *)(line + x));
        __m128i is_sprite = _mm_cmpeq_epi8(_mm_and_si128(entries, sprite_bit), sprite_bit);
        __m128i shaded = _mm_or_si128(_mm_and_si128(is_sprite, _mm_shuffle_epi8(sprites, entries)),
                                      _mm_andnot_si128(is_sprite, _mm_shuffle_epi8(background, entries)));
        _mm_storeu_si128((__m128i *)(out + x), shaded);
    }
}
#endif

static void shade(uint8_t *out, const uint8_t *line, const uint8_t *shades, int left, int right) {
#ifdef HAVE_SSSE3_PATH
    if (right - left == SCREEN_WIDTH && __builtin_cpu_supports("ssse3")) {
        shade_line_ssse3(out, line, shades);
        return;
    }
#endif
    for (int x = left; x < right; x++) out[x] = shades[line[x] & ENTRY_BITS];
}

/* ---- Lines ---- */

/* Columns `left` up to `right` of the current line, where the PPU's address points at column `left`. */
static void draw_span(Canvas *canvas, const Ppu *ppu, const Cartridge *cartridge, int left, int right) {
    if (ppu->line < canvas->top || ppu->line >= canvas->bottom) return;
    if (!canvas->prepared) prepare(canvas, ppu);

    uint8_t padded[MARGIN + SCREEN_WIDTH + MARGIN], *line = padded + MARGIN; /* tiles overhang both ends */
    if (ppu->mask & MASK_BACKGROUND)
        compose_background(line, canvas, ppu, cartridge, left, right);
    else
        memset(line, 0, SCREEN_WIDTH);
    if (ppu->mask & MASK_SPRITES) compose_sprites(line, ppu, cartridge, left, right);
    shade(canvas->pixels[ppu->line], line, canvas->palette_shades, left, right);
}

/* Draw whole lines without running the PPU through each, which would choose their sprites again. */
static void draw_lines(Canvas *canvas, Ppu *ppu, const Cartridge *cartridge, int end) {
    if (!canvas->prepared) prepare(canvas, ppu);
    while (ppu->line < end) {
        draw_span(canvas, ppu, cartridge, 0, SCREEN_WIDTH);
        ppu_skip_lines(ppu, 1);
        ppu->line_sprites = canvas->line_sprites[ppu->line];
    }
}

void draw_until(Canvas *canvas, Ppu *ppu, const Cartridge *cartridge, int32_t clock) {
    canvas->prepared = false;
    while (ppu->clock < clock) {
        int lines = ppu_skippable_lines(ppu, clock);
        if (lines > 0) draw_lines(canvas, ppu, cartridge, ppu->line + lines);

        int32_t dots_left = clock - ppu->clock;
        int left = ppu->dot - 1, next_line = ppu->line + 1 < SCREEN_HEIGHT ? ppu->line + 1 : 0;
        if (ppu->line < SCREEN_HEIGHT && left < SCREEN_WIDTH)
            draw_span(canvas, ppu, cartridge, left, dots_left < SCREEN_WIDTH - left ? left + dots_left : SCREEN_WIDTH);
        int32_t dots = ppu_dots_before(ppu, next_line, 1);
        ppu_run(ppu, cartridge, dots < dots_left ? ppu->clock + (dots ? dots : 1) : clock);
    }
}

/* ---- Shrinking ---- */

static inline void shrink(const Canvas *canvas, const int cell, uint8_t *restrict out) {
    for (int top = canvas->top; top + cell <= canvas->bottom; top += cell, out += SCREEN_WIDTH / cell) {
        uint16_t columns[SCREEN_WIDTH];
        for (int x = 0; x < SCREEN_WIDTH; x++) {
            uint16_t sum = 0;
            for (int y = 0; y < cell; y++) sum = (uint16_t)(sum + canvas->pixels[top + y][x]);
            columns[x] = sum;
        }
        for (int square = 0; square < SCREEN_WIDTH / cell; square++) {
            uint16_t sum = (uint16_t)(cell * cell / 2);
            for (int x = 0; x < cell; x++) sum = (uint16_t)(sum + columns[square * cell + x]);
            out[square] = (uint8_t)(sum / (cell * cell));
        }
    }
}

void canvas_shrink(const Canvas *canvas, int cell, uint8_t *out) {
    switch (cell) { /* a constant size lets the compiler vectorise */
    case 2: shrink(canvas, 2, out); break;
    case 4: shrink(canvas, 4, out); break;
    case 8: shrink(canvas, 8, out); break;
    case 16: shrink(canvas, 16, out); break;
    default: memcpy(out, canvas->pixels[canvas->top], (size_t)(canvas->bottom - canvas->top) * SCREEN_WIDTH);
    }
}

/* ---- Sampling around a point ---- */

Point canvas_find(const Canvas *canvas, int colour, Point otherwise) {
    const uint8_t *screen = (const uint8_t *)canvas->pixels, *end = screen + canvas->bottom * SCREEN_WIDTH;
    int32_t count = 0, across = 0, down = 0;
    for (const uint8_t *at = screen + canvas->top * SCREEN_WIDTH; (at = memchr(at, colour, (size_t)(end - at))); at++) {
        count++;
        across += (int32_t)(at - screen) % SCREEN_WIDTH;
        down += (int32_t)(at - screen) / SCREEN_WIDTH;
    }
    return count ? (Point){(across + count / 2) / count, (down + count / 2) / count} : otherwise;
}

void canvas_sample(const Canvas *canvas, Point centre, const Point *offsets, const uint8_t *shades, size_t size,
                   uint8_t *restrict out) {
    const uint8_t *drawn = (const uint8_t *)canvas->pixels + canvas->top * SCREEN_WIDTH;
    uint32_t lines = (uint32_t)(canvas->bottom - canvas->top);
    uint32_t centre_x = (uint32_t)centre.x, centre_y = (uint32_t)centre.y - (uint32_t)canvas->top;
    for (size_t pixel = 0; pixel < size; pixel++) {
        unsigned sum = SAMPLES_PER_PIXEL / 2;
        for (int i = 0; i < SAMPLES_PER_PIXEL; i++, offsets++) {
            uint32_t x = centre_x + (uint32_t)offsets->x, y = centre_y + (uint32_t)offsets->y; /* below 0 is huge */
            if (x < SCREEN_WIDTH && y < lines) sum += shades[drawn[y * SCREEN_WIDTH + x] % COLOUR_COUNT];
        }
        out[pixel] = (uint8_t)(sum / SAMPLES_PER_PIXEL);
    }
}
