#include "picture.h"

#include <string.h>

#if defined(__GNUC__) && defined(__x86_64__) && !defined(PLAIN_C)
#define HAVE_SSSE3_PATH
#include <tmmintrin.h>
#endif

/* A line is composed as palette entries, with one more bit for "a sprite has claimed this". */
enum { ENTRY_COLOUR = 0x03, ENTRY_SPRITE = 0x10, ENTRY_BITS = 0x1F, ENTRY_CLAIMED = 0x20 };

/* Eight pixels are worked on at once, as the bytes of a word. Multiplying by this repeats a byte in each. */
static const uint64_t EACH_PIXEL = UINT64_C(0x0101010101010101);

static uint64_t load_pixels(const uint8_t *bytes) {
    uint64_t pixels;
    memcpy(&pixels, bytes, sizeof pixels);
    return pixels;
}

static void store_pixels(uint8_t *bytes, uint64_t pixels) { memcpy(bytes, &pixels, sizeof pixels); }

/* ---- What holds until the CPU next touches the PPU ---- */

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

/* What was left undrawn of the line so far had only the shade 0. */
static void want_line(Canvas *canvas, int line) {
    if (!canvas->wanted[line]) memset(canvas->pixels[line], 0, SCREEN_WIDTH);
    canvas->wanted[line] = true;
}

static void want_lit_lines(Canvas *canvas, const Ppu *ppu) {
    const uint8_t *shades = canvas->palette_shades;
    if (load_pixels(shades) | load_pixels(shades + 8))
        for (int line = canvas->top; line < canvas->bottom; line++) want_line(canvas, line);
    for (unsigned index = 0; index < SPRITE_COUNT; index++) {
        Sprite sprite = ppu_sprite(ppu, index);
        const uint8_t *own = &shades[ENTRY_SPRITE + (sprite.attributes & SPRITE_PALETTE) * 4];
        if (sprite.y >= canvas->bottom || !(own[1] | own[2] | own[3])) continue;
        for (int line = sprite.y + 1; line <= sprite.y + ppu_sprite_height(ppu) && line < canvas->bottom; line++)
            want_line(canvas, line);
    }
    /* The sprites of these two were chosen earlier, and may now be elsewhere. */
    want_line(canvas, ppu->line);
    want_line(canvas, 0);
}

static void prepare(Canvas *canvas, const Ppu *ppu) {
    if (canvas->prepared) return;
    for (int entry = 0; entry < 32; entry++)
        canvas->palette_shades[entry] = canvas->shades[ppu->palette[entry & ENTRY_COLOUR ? entry : 0] % COLOUR_COUNT];
    sort_sprites(canvas, ppu);
    if (canvas->wants_lit_lines) want_lit_lines(canvas, ppu);
    canvas->fetched_address = -1;
    canvas->prepared = true;
}

/* ---- Background ---- */

static void fetch_tiles(Canvas *canvas, const Ppu *ppu) {
    unsigned address = ppu->address, row = address >> 5 & 31, first_block = address % TILES_ACROSS / 4;
    const uint8_t *tables[2] = {&ppu->name_tables[address & 0x400], &ppu->name_tables[~address & 0x400]};
    for (int i = 0; i < 2; i++) memcpy(&canvas->tiles[i * TILES_ACROSS], &tables[i][row * TILES_ACROSS], TILES_ACROSS);

    /* A block of 4 x 4 tiles has one byte of attributes, with a palette for each quarter. */
    for (unsigned block = first_block; block <= first_block + TILES_ACROSS / 4; block++) {
        unsigned quarters = (unsigned)tables[block / 8][0x3C0 + row / 4 * 8 + block % 8] >> (row & 2) * 2;
        uint64_t *palettes = &canvas->tile_palettes[block * 4];
        palettes[0] = palettes[1] = (quarters & 3) * 4 * EACH_PIXEL;
        palettes[2] = palettes[3] = (quarters >> 2 & 3) * 4 * EACH_PIXEL;
    }
    canvas->fetched_address = address & 0xFFF;
}

/* A whole screen's width from column `left` on. Nearly every span is that wide, and a fixed count is faster. */
static void compose_background(uint8_t *line, Canvas *canvas, const Ppu *ppu, const Cartridge *cartridge, int left) {
    if (canvas->fetched_address != (ppu->address & 0xFFF)) fetch_tiles(canvas, ppu);
    const uint8_t *tiles = &canvas->tiles[ppu->address % TILES_ACROSS], *pixels = ppu_tile_row(ppu, cartridge, 0);
    const uint64_t *palettes = &canvas->tile_palettes[ppu->address % TILES_ACROSS];
    uint8_t *start = line + left - ((ppu->fine_x + left) & 7);
    for (int i = 0; i <= TILES_ACROSS; i++)
        store_pixels(start + 8 * i, load_pixels(pixels + 8 * tiles[i]) | palettes[i]);
    if (!(ppu->mask & MASK_BACKGROUND_EDGE)) memset(line, 0, EDGE);
}

/* ---- Sprites ---- */

/* 1 in each pixel that has its bit of `plane` set. */
static uint64_t spread(unsigned plane, bool flipped) {
    static const uint8_t BITS[2][8] = {{128, 64, 32, 16, 8, 4, 2, 1}, {1, 2, 4, 8, 16, 32, 64, 128}};
    uint64_t own_bits = plane * EACH_PIXEL & load_pixels(BITS[flipped]);
    return (own_bits + 0x7F * EACH_PIXEL) >> 7 & EACH_PIXEL;
}

/* 1 in each pixel that is not transparent. */
static uint64_t opaque(uint64_t entries) { return (entries | entries >> 1) & EACH_PIXEL; }

static void compose_sprites(uint8_t *line, const Ppu *ppu, const Cartridge *cartridge) {
    uint64_t edge = load_pixels(line);
    for (int i = 0; i < ppu->line_sprites.count; i++) {
        Sprite sprite = ppu_sprite(ppu, ppu->line_sprites.indices[i]);
        Planes planes = ppu_sprite_planes(ppu, cartridge, sprite);
        bool flipped = sprite.attributes & SPRITE_FLIP_X;
        uint64_t palette = (ENTRY_SPRITE | (sprite.attributes & SPRITE_PALETTE) * 4u) * EACH_PIXEL;
        uint64_t own = palette | spread(planes.low, flipped) | spread(planes.high, flipped) << 1;

        /* The first sprite on a pixel claims it, even if the background then hides that sprite. */
        uint64_t entries = load_pixels(line + sprite.x), claims = opaque(own) & ~(entries / ENTRY_CLAIMED);
        uint64_t shown = (sprite.attributes & SPRITE_BEHIND ? claims & ~opaque(entries) : claims) * 0xFF;
        store_pixels(line + sprite.x, (entries & ~shown) | (own & shown) | claims * ENTRY_CLAIMED);
    }
    if (!(ppu->mask & MASK_SPRITE_EDGE)) store_pixels(line, edge);
}

/* ---- From palette entries to the caller's shades ---- */

#ifdef HAVE_SSSE3_PATH
__attribute__((target("ssse3")))
static void shade_line_ssse3(uint8_t *out, const uint8_t *line, const uint8_t *shades) {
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

static bool is_seen(const Canvas *canvas, int line) { return line >= canvas->top && line < canvas->bottom; }

/* Columns `left` up to `right` of the current line, where the PPU's address points at column `left`. */
static void draw_span(Canvas *canvas, const Ppu *ppu, const Cartridge *cartridge, int left, int right) {
    if (!is_seen(canvas, ppu->line)) return;
    prepare(canvas, ppu);
    if (!canvas->wanted[ppu->line]) return;

    uint8_t *line = canvas->entries + MARGIN;
    if (ppu->mask & MASK_BACKGROUND)
        compose_background(line, canvas, ppu, cartridge, left);
    else
        memset(line, 0, SCREEN_WIDTH);
    if (ppu->mask & MASK_SPRITES) compose_sprites(line, ppu, cartridge);
    shade(canvas->pixels[ppu->line], line, canvas->palette_shades, left, right);
}

/* At the start of a line. The PPU itself chooses all of the sprites only for the top one. */
static void take_line_sprites(Canvas *canvas, Ppu *ppu) {
    if (ppu->line == 0 || !is_seen(canvas, ppu->line)) return;
    prepare(canvas, ppu);
    ppu->line_sprites = canvas->line_sprites[ppu->line];
}

/* The first line after this one that may need drawing, or else `end`. */
static int next_wanted_line(const Canvas *canvas, int line, int end) {
    if (line >= canvas->bottom) return end;
    if (line < canvas->top) return canvas->top < end ? canvas->top : end;
    for (line++; line < end && !canvas->wanted[line];) line++;
    return line;
}

void draw_until(Canvas *canvas, Ppu *ppu, const Cartridge *cartridge, int32_t clock) {
    canvas->prepared = false;
    while (ppu->clock < clock) {
        /* Whole lines are skipped from one wanted line to the next, which is faster than running them. */
        for (int end = ppu->line + ppu_skippable_lines(ppu, clock); ppu->line < end;) {
            draw_span(canvas, ppu, cartridge, 0, SCREEN_WIDTH);
            ppu_skip_lines(ppu, next_wanted_line(canvas, ppu->line, end) - ppu->line);
            take_line_sprites(canvas, ppu);
        }

        int32_t dots_left = clock - ppu->clock;
        int left = ppu->dot - 1, right = dots_left < SCREEN_WIDTH - left ? left + dots_left : SCREEN_WIDTH;
        if (left < right) draw_span(canvas, ppu, cartridge, left, right);
        int32_t dots = ppu_dots_before(ppu, ppu->line + 1 < SCREEN_HEIGHT ? ppu->line + 1 : 0, 1);
        ppu_run(ppu, cartridge, dots < dots_left ? ppu->clock + (dots ? dots : 1) : clock);
        if (ppu->dot == 1) take_line_sprites(canvas, ppu);
    }
}
