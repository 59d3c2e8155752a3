/* A convolution or a linear layer, and its gradients, which spend nothing on inputs that are 0.
 *
 * Most of a picture is 0, and so are two thirds of what a ReLU gives. The weights are taken a block at a time, so that
 * they stay in the processor's nearest cache. Each input that is not 0 then adds one row of that block to the outputs.
 * No sum depends on which other images are in the batch. The caller owns all memory.
 */
#ifndef LAYER_H
#define LAYER_H

#include <stdbool.h>
#include <stddef.h>

typedef ptrdiff_t Count;

typedef struct {
    /* Floats are images x height x width x channels, and a linear layer has images of one pixel.
     * Bytes are images x channels x height x width. They take no padding, and a size that 4 divides. */
    const void *inputs;
    bool has_bytes;
    Count images, height, width, channels;
    Count size, stride, padding;

    /* For each output, a weight for each input of its patch, in the inputs' order. Or the transpose of that. */
    const float *weights;
    bool is_transposed;
    Count outputs;
} Layer;

/* Features are images x rows x columns x this many: the outputs, and zeros up to a whole number of vectors. */
Count layer_padded(Count outputs);
Count layer_patches(const Layer *layer); /* images x rows x columns */

/* `bias` is padded too. */
void layer_forward(const Layer *layer, const float *bias, bool with_relu, float *features);

/* From the features' gradient: writes that of the weights, which is never transposed, and adds to those of the bias
 * and, unless that is NULL, the inputs. An input that is 0 gets none, as after a ReLU. */
void layer_backward(const Layer *layer, const float *features, float *weights, float *bias, float *inputs);

/* False if this processor cannot run the two above. */
bool layer_is_supported(void);

#endif
