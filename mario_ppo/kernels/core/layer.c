#include "layer.h"

#include <string.h>

#include "vector.h"

/* A block has the weights from some inputs to a group of outputs, whose sums all fit in registers. */
enum { WIDEST_GROUP = 64, FLOAT_INPUTS = 48, BYTE_INPUTS = 64, QUAD = 4, TILE = 256 };

typedef struct {
    Count first, count;              /* which of a patch's inputs */
    Count line, start;               /* floats lie side by side, from this place on one line of the patch */
    Count quads[BYTE_INPUTS / QUAD]; /* bytes lie in fours, at these distances from the patch's corner */
} Block;

/* What a stretch of patches has for one block. Finding this first keeps the processor from waiting for each. */
typedef struct {
    Count first, count;    /* which patches, counted through the whole batch */
    uint64_t lit[TILE];    /* for each, a bit for each of the block's inputs that is not 0 */
    Count starts[TILE];    /* where among the floats those inputs begin, which may be in the padding */
    uint8_t bytes[TILE][BYTE_INPUTS];
} Tile;

static Count least(Count a, Count b) { return a < b ? a : b; }
static Count pieces_of(Count total, Count each) { return (total + each - 1) / each; }
static Count patch_size(const Layer *layer) { return layer->size * layer->size * layer->channels; }
static Count places(const Layer *layer, Count side) {
    return (side + 2 * layer->padding - layer->size) / layer->stride + 1;
}
static Count group_width(Count outputs) { return outputs > 32 ? WIDEST_GROUP : outputs > 16 ? 32 : 16; }

Count layer_padded(Count outputs) { return pieces_of(outputs, group_width(outputs)) * group_width(outputs); }

Count layer_patches(const Layer *layer) {
    return layer->images * places(layer, layer->height) * places(layer, layer->width);
}

static Count block_count(const Layer *layer) {
    if (layer->has_bytes) return pieces_of(patch_size(layer), BYTE_INPUTS);
    return layer->size * pieces_of(layer->size * layer->channels, FLOAT_INPUTS);
}

static Block block_at(const Layer *layer, Count number) {
    Count size = layer->size, run = size * layer->channels, on_a_line = pieces_of(run, FLOAT_INPUTS);
    if (!layer->has_bytes) {
        Count line = number / on_a_line, start = number % on_a_line * FLOAT_INPUTS;
        return (Block){line * run + start, least(run - start, FLOAT_INPUTS), line, start, {0}};
    }
    Block block = {number * BYTE_INPUTS, least(patch_size(layer) - number * BYTE_INPUTS, BYTE_INPUTS), 0, 0, {0}};
    for (Count i = 0, input = block.first; i < block.count / QUAD; i++, input += QUAD)
        block.quads[i] = (input / (size * size) * layer->height + input / size % size) * layer->width + input % size;
    return block;
}

INLINE void load_block(const Layer *layer, const Block *block, Count output, const Count width, float *rows) {
    Count used = least(layer->outputs - output, width), patch = patch_size(layer);
    if (used < width) memset(rows, 0, (size_t)(block->count * width) * sizeof(float));
    if (!layer->is_transposed)
        transpose(layer->weights + output * patch + block->first, patch, used, block->count, rows, width);
    for (Count i = 0; layer->is_transposed && i < block->count; i++) {
        const float *row = layer->weights + (block->first + i) * layer->outputs + output;
        if (used < width) memcpy(rows + i * width, row, (size_t)used * sizeof(float));
        else
            UNROLLED for (Count j = 0; j < width / LANES; j++)((Vector *)(rows + i * width))[j] =
                ((const Vector *)row)[j];
    }
}

INLINE void read_bytes(const Layer *layer, const Block *block, Count image, Count y, Count x, uint8_t *bytes) {
    const uint8_t *corner =
        (const uint8_t *)layer->inputs + (image * layer->channels * layer->height + y) * layer->width + x;
    for (Count i = 0; i < BYTE_INPUTS / QUAD; i++) memcpy(bytes + i * QUAD, corner + block->quads[i], QUAD);
}

INLINE uint64_t read_floats(const Layer *layer, const Block *block, Count image, Count y, Count x, Count *start) {
    Count line = y + block->line, length = layer->width * layer->channels, on_line = x * layer->channels + block->start;
    Count skipped = on_line < 0 ? -on_line : 0, count = least(block->count, length - on_line) - skipped;
    *start = (image * layer->height + line) * length + on_line;
    if (line < 0 || line >= layer->height || count <= 0) return 0;
    const float *values = (const float *)layer->inputs + (*start + skipped);
    return count == FLOAT_INPUTS ? lit_values(values, FLOAT_INPUTS) : lit_values(values, count) << skipped;
}

/* Moves on to the next patches. False if there are none. */
INLINE bool read_tile(const Layer *layer, const Block *block, Tile *tile) {
    const Count rows = places(layer, layer->height), columns = places(layer, layer->width);
    tile->first += tile->count;
    tile->count = least(layer_patches(layer) - tile->first, TILE);
    Count image = tile->first / (rows * columns), row = tile->first / columns % rows, column = tile->first % columns;
    for (Count i = 0; i < tile->count; i++) {
        Count y = row * layer->stride - layer->padding, x = column * layer->stride - layer->padding;
        if (layer->has_bytes) read_bytes(layer, block, image, y, x, tile->bytes[i]);
        else tile->lit[i] = read_floats(layer, block, image, y, x, &tile->starts[i]);
        if (++column == columns && (column = 0, ++row == rows)) row = 0, image++;
    }
    for (Count i = 0; layer->has_bytes && i < tile->count; i++)
        tile->lit[i] = lit_bytes(tile->bytes[i]) & UINT64_MAX >> (BYTE_INPUTS - block->count);
    return tile->count > 0;
}

INLINE float input_at(const Layer *layer, const bool has_bytes, const Tile *tile, Count patch, Count input) {
    return has_bytes ? tile->bytes[patch][input] : ((const float *)layer->inputs)[tile->starts[patch] + input];
}

#define FOR_EACH_VECTOR UNROLLED for (Count i = 0; i < width / LANES; i++)

INLINE void forward(const Layer *layer, const Count width, const bool has_bytes, const float *bias, bool with_relu,
                    float *features) {
    _Alignas(64) float weights[BYTE_INPUTS * WIDEST_GROUP];
    const Count padded = layer_padded(layer->outputs), blocks = block_count(layer);
    Tile tile;
    for (Count number = 0; number < blocks; number++) {
        const Block block = block_at(layer, number);
        for (tile.first = tile.count = 0; read_tile(layer, &block, &tile);)
            for (Count output = 0; output < padded; output += width) {
                if (!tile.first || padded > width) load_block(layer, &block, output, width, weights);
                for (Count patch = 0; patch < tile.count; patch++) {
                    float *out = features + (tile.first + patch) * padded + output;
                    const float *before = number ? out : bias + output;
                    Vector sums[WIDEST_GROUP / LANES];
                    FOR_EACH_VECTOR sums[i] = ((const Vector *)before)[i];
                    for (uint64_t lit = tile.lit[patch]; lit; lit &= lit - 1) {
                        const Vector *row = (const Vector *)(weights + LOWEST_BIT(lit) * width);
                        const float value = input_at(layer, has_bytes, &tile, patch, LOWEST_BIT(lit));
                        IN_REGISTER(row);
                        FOR_EACH_VECTOR sums[i] += value * row[i];
                    }
                    if (with_relu && number == blocks - 1) FOR_EACH_VECTOR rectify(&sums[i]);
                    FOR_EACH_VECTOR((Vector *)out)[i] = sums[i];
                }
            }
    }
}

INLINE void backward(const Layer *layer, const Count width, const bool has_bytes, const Block *block,
                     const float *features, float *of_weights, float *of_inputs) {
    _Alignas(64) float weights[BYTE_INPUTS * WIDEST_GROUP], sums[BYTE_INPUTS * WIDEST_GROUP];
    const Count padded = layer_padded(layer->outputs), size = patch_size(layer), total = layer_patches(layer);
    Tile tile;
    tile.first = tile.count = 0;
    for (Count output = 0; output < padded; output += width) {
        if (of_inputs) load_block(layer, block, output, width, weights);
        memset(sums, 0, (size_t)(block->count * width) * sizeof(float));
        if (!output || total > TILE) tile.first = tile.count = 0, read_tile(layer, block, &tile);
        do {
            for (Count patch = 0; patch < tile.count; patch++) {
                Vector gradient[WIDEST_GROUP / LANES];
                FOR_EACH_VECTOR gradient[i] = ((const Vector *)(features + (tile.first + patch) * padded + output))[i];
                for (uint64_t lit = tile.lit[patch]; lit; lit &= lit - 1) {
                    const Count input = LOWEST_BIT(lit);
                    const float value = input_at(layer, has_bytes, &tile, patch, input);
                    Vector *sum = (Vector *)(sums + input * width);
                    IN_REGISTER(sum);
                    FOR_EACH_VECTOR sum[i] += value * gradient[i];
                    if (has_bytes || !of_inputs) continue;
                    const Vector *row = (const Vector *)(weights + input * width);
                    IN_REGISTER(row);
                    Vector products[2] = {0};
                    FOR_EACH_VECTOR products[i % 2] += gradient[i] * row[i];
                    products[0] += products[1];
                    of_inputs[tile.starts[patch] + input] += sum_of_lanes(products);
                }
            }
        } while (total > TILE && read_tile(layer, block, &tile));
        transpose(sums, width, block->count, least(layer->outputs - output, width),
                  of_weights + output * size + block->first, size);
    }
}

/* Constants let the compiler keep the sums in registers. */
#define WITH_CONSTANTS(function, layer, ...)                                          \
    switch (group_width(layer.outputs) + layer.has_bytes) {                           \
    case 16: function(&layer, 16, false, __VA_ARGS__); break;                         \
    case 17: function(&layer, 16, true, __VA_ARGS__); break;                          \
    case 32: function(&layer, 32, false, __VA_ARGS__); break;                         \
    case 33: function(&layer, 32, true, __VA_ARGS__); break;                          \
    case 64: function(&layer, 64, false, __VA_ARGS__); break;                         \
    default: function(&layer, 64, true, __VA_ARGS__);                                 \
    }

TARGET void layer_forward(const Layer *given, const float *bias, bool with_relu, float *features) {
    const Layer layer = *given;
    WITH_CONSTANTS(forward, layer, bias, with_relu, features)
}

TARGET void layer_backward(const Layer *given, const float *features, float *weights, float *restrict bias,
                           float *inputs) {
    const Layer layer = *given;
    const Count padded = layer_padded(layer.outputs), patches = layer_patches(&layer);
    for (Count patch = 0; patch < patches; patch++)
        for (Count i = 0; i < padded; i++) bias[i] += features[patch * padded + i];
    for (Count number = 0; number < block_count(&layer); number++) {
        const Block block = block_at(&layer, number);
        WITH_CONSTANTS(backward, layer, &block, features, weights, inputs)
    }
}

bool layer_is_supported(void) {
#ifdef HAS_AVX2
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi");
#else
    return true;
#endif
}
