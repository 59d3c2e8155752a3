/* A 4x4 convolution with stride 4, straight from bytes, and its gradient. See patches.py.
 *
 * torch would first write the whole batch out as floats, and that costs far more than the arithmetic.
 * Here a patch's outputs are one vector, and runs of black pixels, which are most of the sky, are skipped.
 * It needs the vector types of GCC or Clang. Where it cannot be built, torch does the work.
 */
#include <Python.h>
#include <stdint.h>
#include <string.h>

enum { SIDE = 4, LANES = 16 };

/* One number for each output channel. It may lie at any float's address. */
typedef float Lanes __attribute__((vector_size(LANES * sizeof(float)), aligned(sizeof(float))));

#if defined(__x86_64__) && defined(__GLIBC__) && !defined(PLAIN_C)
#define FOR_EACH_PROCESSOR __attribute__((target_clones("avx512f", "fma", "default")))
#else
#define FOR_EACH_PROCESSOR
#endif

/* Images are batch x channels x height x width. Features are batch x rows x columns x outputs, and are
 * followed by LANES spare floats, so that a whole vector can be read or written at any patch.
 * A kernel has a vector for each pixel of a patch, and then one for the bias. */
typedef struct {
    Py_ssize_t batch, channels, height, width, outputs;
} Shape;

static float AS_FLOAT[256]; /* looking a byte up is faster than converting it */

static inline int is_black(const uint8_t *run) {
    uint32_t pixels;
    memcpy(&pixels, run, sizeof pixels);
    return !pixels;
}

FOR_EACH_PROCESSOR
static void convolve(Shape shape, const uint8_t *images, const Lanes *kernel, float *features) {
    Py_ssize_t plane = shape.height * shape.width, runs = shape.channels * SIDE;
    for (Py_ssize_t image = 0; image < shape.batch; image++, images += shape.channels * plane)
        for (Py_ssize_t y = 0; y < shape.height; y += SIDE)
            for (Py_ssize_t x = 0; x < shape.width; x += SIDE, features += shape.outputs) {
                Lanes sum = kernel[runs * SIDE];
                for (Py_ssize_t i = 0; i < runs; i++) {
                    const uint8_t *run = images + i / SIDE * plane + (y + i % SIDE) * shape.width + x;
                    const Lanes *weights = kernel + i * SIDE;
                    if (is_black(run)) continue;
                    sum += AS_FLOAT[run[0]] * weights[0] + AS_FLOAT[run[1]] * weights[1] +
                           AS_FLOAT[run[2]] * weights[2] + AS_FLOAT[run[3]] * weights[3];
                }
                *(Lanes *)features = sum;
            }
}

FOR_EACH_PROCESSOR
static void add_gradient(Shape shape, const uint8_t *images, Lanes *kernel, const float *features) {
    Py_ssize_t plane = shape.height * shape.width, runs = shape.channels * SIDE;
    for (Py_ssize_t image = 0; image < shape.batch; image++, images += shape.channels * plane)
        for (Py_ssize_t y = 0; y < shape.height; y += SIDE)
            for (Py_ssize_t x = 0; x < shape.width; x += SIDE, features += shape.outputs) {
                Lanes gradient = *(const Lanes *)features;
                kernel[runs * SIDE] += gradient;
                for (Py_ssize_t i = 0; i < runs; i++) {
                    const uint8_t *run = images + i / SIDE * plane + (y + i % SIDE) * shape.width + x;
                    if (is_black(run)) continue;
                    for (int pixel = 0; pixel < SIDE; pixel++)
                        kernel[i * SIDE + pixel] += AS_FLOAT[run[pixel]] * gradient;
                }
            }
}

/* ---- The Python module ---- */

static int fits(Shape shape, const Py_buffer *images, const Py_buffer *kernel, const Py_buffer *features) {
    Py_ssize_t pixels = shape.batch * shape.height * shape.width, bytes = (Py_ssize_t)sizeof(float);
    return shape.batch >= 0 && shape.channels > 0 && shape.height > 0 && shape.width > 0 && shape.outputs > 0 &&
           shape.height % SIDE == 0 && shape.width % SIDE == 0 && shape.outputs <= LANES &&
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
    for (int byte = 0; byte < 256; byte++) AS_FLOAT[byte] = (float)byte;
    return PyModule_Create(&MODULE);
}
