/* The Python module: stateless functions over arrays that layers.py owns. */
#include <Python.h>

#include "layer.h"

/* The arguments that both calls start with. */
typedef struct {
    Layer layer;
    int has_bytes, is_transposed;
    Py_buffer inputs, weights;
} Call;

#define CALL_FORMAT "(ppnnnnnnnn)y*y*"
#define CALL_ARGUMENTS(call, l)                                                                                    \
    &(call).has_bytes, &(call).is_transposed, &(l).images, &(l).height, &(l).width, &(l).channels, &(l).size,      \
        &(l).stride, &(l).padding, &(l).outputs, &(call).inputs, &(call).weights

static bool has_floats(const Py_buffer *array, Count count) { return array->len == count * (Count)sizeof(float); }

static bool open_call(Call *call, const Py_buffer *features) {
    Layer *l = &call->layer;
    l->inputs = call->inputs.buf, l->has_bytes = call->has_bytes;
    l->weights = call->weights.buf, l->is_transposed = call->is_transposed;
    Count inputs = l->images * l->height * l->width * l->channels, room = 2 * l->padding - l->size;
    return l->images >= 0 && l->channels > 0 && l->outputs > 0 && l->size > 0 && l->stride > 0 && l->padding >= 0 &&
           l->height > 0 && l->width > 0 && l->height + room >= 0 && l->width + room >= 0 &&
           (l->has_bytes ? call->inputs.len == inputs && !l->padding && l->size % 4 == 0
                         : has_floats(&call->inputs, inputs)) &&
           has_floats(&call->weights, l->outputs * l->size * l->size * l->channels) &&
           has_floats(features, layer_patches(l) * layer_padded(l->outputs));
}

static PyObject *close_call(Call *call, bool fits, Py_buffer *others, int count) {
    PyBuffer_Release(&call->inputs);
    PyBuffer_Release(&call->weights);
    while (count--) PyBuffer_Release(&others[count]);
    return fits ? Py_BuildValue("") : PyErr_Format(PyExc_ValueError, "the arrays do not fit the layer's shape");
}

static PyObject *forward(PyObject *module, PyObject *arguments) {
    Call call;
    Py_buffer arrays[2], *bias = &arrays[0], *features = &arrays[1];
    int with_relu;
    (void)module;
    if (!PyArg_ParseTuple(arguments, CALL_FORMAT "y*pw*", CALL_ARGUMENTS(call, call.layer), bias, &with_relu, features))
        return NULL;
    bool fits = open_call(&call, features) && has_floats(bias, layer_padded(call.layer.outputs));
    Py_BEGIN_ALLOW_THREADS
    if (fits) layer_forward(&call.layer, bias->buf, with_relu, features->buf);
    Py_END_ALLOW_THREADS
    return close_call(&call, fits, arrays, 2);
}

static PyObject *backward(PyObject *module, PyObject *arguments) {
    Call call;
    Py_buffer arrays[4], *features = &arrays[0], *weights = &arrays[1], *bias = &arrays[2], *inputs = &arrays[3];
    (void)module;
    if (!PyArg_ParseTuple(arguments, CALL_FORMAT "y*w*w*w*", CALL_ARGUMENTS(call, call.layer), features, weights,
                          bias, inputs))
        return NULL;
    bool fits = open_call(&call, features) && weights->len == call.weights.len &&
                has_floats(bias, layer_padded(call.layer.outputs)) &&
                (!inputs->len || (inputs->len == call.inputs.len && !call.has_bytes));
    Py_BEGIN_ALLOW_THREADS
    if (fits) layer_backward(&call.layer, features->buf, weights->buf, bias->buf, inputs->len ? inputs->buf : NULL);
    Py_END_ALLOW_THREADS
    return close_call(&call, fits, arrays, 4);
}

static PyObject *padded(PyObject *module, PyObject *outputs) {
    Count count = PyLong_AsSsize_t(outputs);
    (void)module;
    return PyErr_Occurred() ? NULL : PyLong_FromSsize_t(layer_padded(count));
}

static PyMethodDef FUNCTIONS[] = {
    {"forward", forward, METH_VARARGS, "Write a layer's features."},
    {"backward", backward, METH_VARARGS,
     "From the features' gradient to those of the weights, the bias and the inputs."},
    {"padded", padded, METH_O, "How many features are stored for this many outputs."},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef MODULE = {PyModuleDef_HEAD_INIT, .m_name = "_core", .m_size = -1, .m_methods = FUNCTIONS};

PyMODINIT_FUNC PyInit__core(void) {
    return layer_is_supported() ? PyModule_Create(&MODULE)
                                : PyErr_Format(PyExc_ImportError, "this processor has no AVX2");
}
