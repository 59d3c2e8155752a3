/* A 4x4 convolution with stride 4, straight from bytes, and its gradient. See patches.py.
 *
 * torch would first write the whole batch out as floats, and that costs far more than the arithmetic.
 * Here one line is converted at a time, and a patch's outputs are one vector.
 * It needs GCC or Clang, and a processor with AVX2. Anywhere else, torch does the work.
 */
#include <Python.h>
#include <stdint.h>
#include <string.h>

enum { SIDE = 4, LANES = 16, WIDEST = 256 };

/* Half of a patch's outputs. That is one AVX2 register. It may lie at any float's address. */
typedef float Half __attribute__((vector_size(LANES / 2 * sizeof(float)), aligned(sizeof(float))));

typedef struct {
    Half low, high;
} Lanes;

#if defined(__x86_64__) && !defined(PLAIN_C)
#define WITH_AVX2 __attribute__((target("avx2,fma")))
#define HAS_AVX2 (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
#else
#define WITH_AVX2
#define HAS_AVX2 0
#endif

/* A macro, since processors with and without vector registers of this size pass them differently. */
#define ADD_SCALED(sum, scale, lanes) ((sum).low += (scale) * (lanes).low, (sum).high += (scale) * (lanes).high)

/* Images are batch x channels x height x width. Features are batch x rows x columns x outputs, and are
 * followed by LANES spare floats, so that a whole vector can be read or written at any patch.
 * A kernel has a vector for each pixel of a patch, and then one for the bias. */
typedef struct {
    Py_ssize_t batch, channels, height, width, outputs;
} Shape;

/* Patches `first` up to `end` of a row. */
typedef struct {
    Py_ssize_t first, end;
} Columns;

static inline int is_blank(const uint8_t *bytes, Py_ssize_t column) {
    return memcmp(bytes + column * SIDE, (uint8_t[SIDE]){0}, SIDE) == 0;
}

/* The `number`th of the lines that make up a row of patches, as floats. The lines of channel 0 come first.
 * Most of a picture is 0, which adds nothing to a sum. So the blank ends of the line are left out. */
static inline Columns read_line(Shape shape, const uint8_t *row, Py_ssize_t number, float *restrict line) {
    const uint8_t *bytes = row + (number / SIDE * shape.height + number % SIDE) * shape.width;
    Columns lit = {0, shape.width / SIDE};
    while (lit.first < lit.end && is_blank(bytes, lit.first)) lit.first++;
    while (lit.first < lit.end && is_blank(bytes, lit.end - 1)) lit.end--;
    if (lit.first < lit.end)
        for (Py_ssize_t x = 0; x < shape.width; x++) line[x] = bytes[x];
    return lit;
}

WITH_AVX2
static void convolve(Shape shape, const uint8_t *images, const Lanes *restrict kernel, float *features) {
    Py_ssize_t lines = shape.channels * SIDE, columns = shape.width / SIDE;
    float line[WIDEST];
    Lanes sums[WIDEST / SIDE];
    for (Py_ssize_t image = 0; image < shape.batch; image++, images += shape.channels * shape.height * shape.width)
        for (Py_ssize_t y = 0; y < shape.height; y += SIDE) {
            for (Py_ssize_t column = 0; column < columns; column++) sums[column] = kernel[lines * SIDE];
            for (Py_ssize_t i = 0; i < lines; i++) {
                const Lanes *weights = kernel + i * SIDE;
                Columns lit = read_line(shape, images + y * shape.width, i, line);
                for (Py_ssize_t column = lit.first; column < lit.end; column++)
                    for (int x = 0; x < SIDE; x++) ADD_SCALED(sums[column], line[column * SIDE + x], weights[x]);
            }
            for (Py_ssize_t column = 0; column < columns; column++, features += shape.outputs)
                *(Lanes *)features = sums[column];
        }
}

WITH_AVX2
static void add_gradient(Shape shape, const uint8_t *images, Lanes *restrict kernel, const float *features) {
    Py_ssize_t lines = shape.channels * SIDE, columns = shape.width / SIDE;
    float line[WIDEST];
    Lanes gradients[WIDEST / SIDE];
    for (Py_ssize_t image = 0; image < shape.batch; image++, images += shape.channels * shape.height * shape.width)
        for (Py_ssize_t y = 0; y < shape.height; y += SIDE) {
            for (Py_ssize_t column = 0; column < columns; column++, features += shape.outputs) {
                gradients[column] = *(const Lanes *)features;
                ADD_SCALED(kernel[lines * SIDE], 1, gradients[column]);
            }
            for (Py_ssize_t i = 0; i < lines; i++) {
                Lanes sums[SIDE] = {0};
                Columns lit = read_line(shape, images + y * shape.width, i, line);
                if (lit.first == lit.end) continue;
                for (Py_ssize_t column = lit.first; column < lit.end; column++)
                    for (int x = 0; x < SIDE; x++) ADD_SCALED(sums[x], line[column * SIDE + x], gradients[column]);
                for (int x = 0; x < SIDE; x++) ADD_SCALED(kernel[i * SIDE + x], 1, sums[x]);
            }
        }
}

/* ---- The Python module ---- */

static int fits(Shape shape, const Py_buffer *images, const Py_buffer *kernel, const Py_buffer *features) {
    Py_ssize_t pixels = shape.batch * shape.height * shape.width, bytes = (Py_ssize_t)sizeof(float);
    return shape.batch >= 0 && shape.channels > 0 && shape.height > 0 && shape.width > 0 && shape.outputs > 0 &&
           shape.height % SIDE == 0 && shape.width % SIDE == 0 && shape.outputs <= LANES && shape.width <= WIDEST &&
           images->len == pixels * shape.channels && kernel->len == (shape.channels * SIDE * SIDE + 1) * LANES * bytes &&
           features->len == (pixels / (SIDE * SIDE) * shape.outputs + LANES) * bytes;
}

static PyObject *call(PyObject *arguments, int is_backward) {
    Shape shape;
    Py_buffer images, kernel, features;
    if (!PyArg_ParseTuple(arguments, "(nnnn)ny*w*w*", &shape.batch, &shape.channels, &shape.height, &shape.width,
                          &shape.outputs, &images, &kernel, &features))
        return NULL;
    int is_sound = fits(shape, &images, &kernel, &features);
    Py_BEGIN_ALLOW_THREADS
    if (is_sound && is_backward) add_gradient(shape, images.buf, kernel.buf, features.buf);
    if (is_sound && !is_backward) convolve(shape, images.buf, kernel.buf, features.buf);
    Py_END_ALLOW_THREADS
    PyBuffer_Release(&images);
    PyBuffer_Release(&kernel);
    PyBuffer_Release(&features);
    return is_sound ? Py_BuildValue("") : PyErr_Format(PyExc_ValueError, "the arrays do not fit the shape");
}

static PyObject *forward(PyObject *module, PyObject *arguments) { return (void)module, call(arguments, 0); }
static PyObject *backward(PyObject *module, PyObject *arguments) { return (void)module, call(arguments, 1); }

static PyMethodDef FUNCTIONS[] = {
    {"forward", forward, METH_VARARGS, "Write the features."},
    {"backward", backward, METH_VARARGS, "Given the features' gradient, add the kernel's to the kernel."},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef MODULE = {PyModuleDef_HEAD_INIT, .m_name = "_patches", .m_size = -1, .m_methods = FUNCTIONS};

PyMODINIT_FUNC PyInit__patches(void) {
    return HAS_AVX2 ? PyModule_Create(&MODULE) : PyErr_Format(PyExc_ImportError, "this processor has no AVX2");
}
