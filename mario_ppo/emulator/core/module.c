/* The Python module: stateless functions over buffers that native.py owns. */
#include <Python.h>
#include <string.h>

#include "view.h"

/* The arguments that every call starts with: the cartridge, the consoles, and which of them to use. */
typedef struct {
    PyObject *capsule;
    Py_buffer memory, indices;
    const Cartridge *cartridge;
    Py_ssize_t count;
} Batch;

#define BATCH_FORMAT "Ow*y*"
#define BATCH_ARGUMENTS(batch) &(batch).capsule, &(batch).memory, &(batch).indices

static const char CAPSULE_NAME[] = "mario_ppo.cartridge";

static bool require(bool condition, const char *message) {
    if (!condition) PyErr_SetString(PyExc_ValueError, message);
    return condition;
}

static int64_t index_at(const Batch *batch, Py_ssize_t position) {
    int64_t index;
    memcpy(&index, (const char *)batch->indices.buf + (size_t)position * sizeof index, sizeof index);
    return index;
}

static Console *console_at(const Batch *batch, Py_ssize_t position) {
    return (Console *)batch->memory.buf + index_at(batch, position);
}

static bool open_batch(Batch *batch) {
    batch->cartridge = PyCapsule_GetPointer(batch->capsule, CAPSULE_NAME);
    batch->count = batch->indices.len / (Py_ssize_t)sizeof(int64_t);
    int64_t available = batch->memory.len / (Py_ssize_t)sizeof(Console);
    for (Py_ssize_t i = 0; batch->cartridge && i < batch->count; i++)
        if (!require(index_at(batch, i) >= 0 && index_at(batch, i) < available, "no such console")) return false;
    return batch->cartridge != NULL;
}

/* Releases the batch, and gives `result` (None for NULL) unless an error is set. */
static PyObject *close_batch(Batch *batch, PyObject *result) {
    PyBuffer_Release(&batch->memory);
    PyBuffer_Release(&batch->indices);
    return result || PyErr_Occurred() ? result : Py_BuildValue("");
}

static void free_cartridge(PyObject *capsule) { PyMem_Free(PyCapsule_GetPointer(capsule, CAPSULE_NAME)); }

static PyObject *load(PyObject *module, PyObject *arguments) {
    const char *image;
    Py_ssize_t size;
    (void)module;
    if (!PyArg_ParseTuple(arguments, "y#", &image, &size)) return NULL;
    Cartridge *cartridge = PyMem_Malloc(sizeof *cartridge);
    if (!cartridge) return PyErr_NoMemory();
    PyObject *capsule = NULL;
    if (require(cartridge_load(cartridge, (const uint8_t *)image, (size_t)size), "not a 32 KiB NROM image"))
        capsule = PyCapsule_New(cartridge, CAPSULE_NAME, free_cartridge);
    if (!capsule) PyMem_Free(cartridge);
    return capsule;
}

static PyObject *power_on(PyObject *module, PyObject *arguments) {
    Batch batch;
    (void)module;
    if (!PyArg_ParseTuple(arguments, BATCH_FORMAT, BATCH_ARGUMENTS(batch))) return NULL;
    if (open_batch(&batch))
        for (Py_ssize_t i = 0; i < batch.count; i++) console_power_on(console_at(&batch, i), batch.cartridge);
    return close_batch(&batch, NULL);
}

static PyObject *advance(PyObject *module, PyObject *arguments) {
    Batch batch;
    Py_buffer buttons;
    int ends_at_vblank;
    (void)module;
    if (!PyArg_ParseTuple(arguments, BATCH_FORMAT "py*", BATCH_ARGUMENTS(batch), &ends_at_vblank, &buttons)) return NULL;
    if (open_batch(&batch) && require(buttons.len == batch.count, "one byte of buttons is needed for each console")) {
        Py_BEGIN_ALLOW_THREADS
        for (Py_ssize_t i = 0; i < batch.count; i++)
            console_run_frame(console_at(&batch, i), batch.cartridge, ((const uint8_t *)buttons.buf)[i], ends_at_vblank);
        Py_END_ALLOW_THREADS
    }
    PyBuffer_Release(&buttons);
    return close_batch(&batch, NULL);
}

static PyObject *sound_writes(PyObject *module, PyObject *arguments) {
    Batch batch;
    PyObject *writes = NULL;
    (void)module;
    if (!PyArg_ParseTuple(arguments, BATCH_FORMAT, BATCH_ARGUMENTS(batch))) return NULL;
    if (open_batch(&batch) && require(batch.count == 1, "sound is of one console")) {
        Ports *ports = &console_at(&batch, 0)->ports;
        ports->wants_sound = true;
        writes = PyBytes_FromStringAndSize((const char *)ports->sound, ports->sound_length * (Py_ssize_t)sizeof(Access));
    }
    return close_batch(&batch, writes);
}

/* Each call has canvases of its own, so that other threads can run meanwhile. NULL if an error is set. */
static Canvas *open_canvases(size_t count, View view, Py_ssize_t shade_count) {
    if (!require(shade_count == COLOUR_COUNT, "64 shades are needed") ||
        !require(0 <= view.top && view.top < view.bottom && view.bottom <= SCREEN_HEIGHT,
                 "the lines are not on the screen"))
        return NULL;
    Canvas *canvas = PyMem_Calloc(count, sizeof *canvas);
    if (!canvas) PyErr_NoMemory();
    return canvas;
}

static PyObject *draw(PyObject *module, PyObject *arguments) {
    Batch batch;
    View view;
    Py_buffer out;
    Py_ssize_t shade_count;
    int cell;
    (void)module;
    if (!PyArg_ParseTuple(arguments, BATCH_FORMAT "y#iiiw*", BATCH_ARGUMENTS(batch), &view.shades, &shade_count,
                          &view.top, &view.bottom, &cell, &out))
        return NULL;
    Canvas *canvas = open_batch(&batch) ? open_canvases(1, view, shade_count) : NULL;
    if (canvas && require(cell > 0 && 16 % cell == 0, "the cell size must divide 16")) {
        Py_ssize_t size = (view.bottom - view.top) / cell * (SCREEN_WIDTH / cell);
        if (require(out.len == size * batch.count, "the output has the wrong size")) {
            Py_BEGIN_ALLOW_THREADS
            for (Py_ssize_t i = 0; i < batch.count; i++)
                view_shrink(console_at(&batch, i), batch.cartridge, canvas, view, cell, (uint8_t *)out.buf + i * size);
            Py_END_ALLOW_THREADS
        }
    }
    PyMem_Free(canvas);
    PyBuffer_Release(&out);
    return close_batch(&batch, NULL);
}

/* `earlier` is as large as the batch's memory, and each console has the same place in both. */
static PyObject *remember(PyObject *module, PyObject *arguments) {
    Batch batch;
    Py_buffer earlier;
    (void)module;
    if (!PyArg_ParseTuple(arguments, BATCH_FORMAT "w*", BATCH_ARGUMENTS(batch), &earlier)) return NULL;
    if (open_batch(&batch) && require(earlier.len == batch.memory.len, "the two memories differ in size"))
        for (Py_ssize_t i = 0; i < batch.count; i++)
            console_copy((Console *)earlier.buf + index_at(&batch, i), console_at(&batch, i));
    PyBuffer_Release(&earlier);
    return close_batch(&batch, NULL);
}

/* The arguments that both ways of sampling end with. Without motion, `earlier` is empty. */
typedef struct {
    View view;
    Py_ssize_t shade_count, shape_bytes, width;
    const char *shapes;
    unsigned long long colours;
    int x, y;
    Py_buffer offsets, earlier, out;
} Request;

#define REQUEST_FORMAT "y#iiKy#(ii)y*ny*w*"
#define REQUEST_ARGUMENTS(r) \
    &(r).view.shades, &(r).shade_count, &(r).view.top, &(r).view.bottom, &(r).colours, &(r).shapes, &(r).shape_bytes, \
        &(r).x, &(r).y, &(r).offsets, &(r).width, &(r).earlier, &(r).out

enum { PICTURE_SIZE = SCREEN_HEIGHT * SCREEN_WIDTH };

/* `memory` holds the batch's consoles or, with no batch, pictures. */
static Source source_at(const Batch *batch, const Py_buffer *memory, Py_ssize_t position) {
    if (!batch) return (Source){.picture = (const uint8_t *)memory->buf + position * PICTURE_SIZE};
    return (Source){(const Console *)memory->buf + index_at(batch, position), batch->cartridge, NULL};
}

static void sample_each(const Batch *batch, const Py_buffer *now, const Request *request) {
    Py_ssize_t size = request->offsets.len / (Py_ssize_t)(SAMPLES_PER_PIXEL * sizeof(Point)), width = request->width;
    Py_ssize_t channels = request->earlier.len ? 2 : 1, count = batch ? batch->count : now->len / PICTURE_SIZE;
    Canvas *canvas = open_canvases((size_t)channels, request->view, request->shade_count);
    if (canvas && require((uintptr_t)request->offsets.buf % sizeof(int32_t) == 0, "the offsets are not aligned") &&
        require(width > 0 && size % width == 0, "the offsets are not whole rows") &&
        require(channels == 1 || request->earlier.len == now->len, "the two memories differ in size") &&
        require(request->out.len == channels * size * count, "the output has the wrong size")) {
        Py_BEGIN_ALLOW_THREADS
        Sampling sampling = {request->offsets.buf, (size_t)(size / width), (size_t)width, request->colours,
                             (const Shape *)request->shapes, (size_t)request->shape_bytes / sizeof(Shape),
                             {request->x, request->y}, false};
        sampling.is_grid = sampling_is_grid(&sampling);
        for (Py_ssize_t i = 0; i < count; i++) {
            uint8_t *own = (uint8_t *)request->out.buf + i * channels * size;
            if (channels == 1)
                view_sample(source_at(batch, now, i), canvas, request->view, &sampling, own);
            else
                view_sample_motion(source_at(batch, now, i), source_at(batch, &request->earlier, i), canvas,
                                   request->view, &sampling, own);
        }
        Py_END_ALLOW_THREADS
    }
    PyMem_Free(canvas);
}

static void close_request(Request *request) {
    PyBuffer_Release(&request->offsets);
    PyBuffer_Release(&request->earlier);
    PyBuffer_Release(&request->out);
}

static PyObject *sample(PyObject *module, PyObject *arguments) {
    Batch batch;
    Request request;
    (void)module;
    if (!PyArg_ParseTuple(arguments, BATCH_FORMAT REQUEST_FORMAT, BATCH_ARGUMENTS(batch), REQUEST_ARGUMENTS(request)))
        return NULL;
    if (open_batch(&batch)) sample_each(&batch, &batch.memory, &request);
    close_request(&request);
    return close_batch(&batch, NULL);
}

static PyObject *sample_pictures(PyObject *module, PyObject *arguments) {
    Py_buffer pictures;
    Request request;
    (void)module;
    if (!PyArg_ParseTuple(arguments, "y*" REQUEST_FORMAT, &pictures, REQUEST_ARGUMENTS(request))) return NULL;
    sample_each(NULL, &pictures, &request);
    close_request(&request);
    PyBuffer_Release(&pictures);
    return PyErr_Occurred() ? NULL : Py_BuildValue("");
}

static PyObject *save(PyObject *module, PyObject *arguments) {
    Batch batch;
    PyObject *snapshot = NULL;
    (void)module;
    if (!PyArg_ParseTuple(arguments, BATCH_FORMAT, BATCH_ARGUMENTS(batch))) return NULL;
    if (open_batch(&batch) && require(batch.count == 1, "a snapshot is of one console")) {
        const Console *console = console_at(&batch, 0);
        snapshot = PyBytes_FromStringAndSize((const char *)console, (Py_ssize_t)console_snapshot_size(console));
    }
    return close_batch(&batch, snapshot);
}

static PyObject *restore(PyObject *module, PyObject *arguments) {
    Batch batch;
    const char *snapshot;
    Py_ssize_t size;
    (void)module;
    if (!PyArg_ParseTuple(arguments, BATCH_FORMAT "y#", BATCH_ARGUMENTS(batch), &snapshot, &size)) return NULL;
    if (open_batch(&batch) && require(batch.count == 1, "a snapshot is of one console"))
        require(console_restore(console_at(&batch, 0), (const uint8_t *)snapshot, (size_t)size), "not a snapshot");
    return close_batch(&batch, NULL);
}

static PyMethodDef FUNCTIONS[] = {
    {"load", load, METH_VARARGS, "Decode an iNES image."},
    {"power_on", power_on, METH_VARARGS, "Switch consoles on."},
    {"advance", advance, METH_VARARGS, "Run consoles for one frame."},
    {"sound_writes", sound_writes, METH_VARARGS, "Record a console's writes to the sound chip, and give those of its last frame."},
    {"draw", draw, METH_VARARGS, "Draw the consoles' last frames."},
    {"remember", remember, METH_VARARGS, "Copy consoles, so that later frames can be compared with theirs."},
    {"sample", sample, METH_VARARGS, "Sample the consoles' last frames around some colours."},
    {"sample_pictures", sample_pictures, METH_VARARGS, "The same for screens of colour numbers."},
    {"save", save, METH_VARARGS, "Take a snapshot."},
    {"restore", restore, METH_VARARGS, "Load a snapshot."},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef MODULE = {PyModuleDef_HEAD_INIT, .m_name = "_core", .m_size = -1, .m_methods = FUNCTIONS};

PyMODINIT_FUNC PyInit__core(void) {
    PyObject *module = PyModule_Create(&MODULE);
    if (module && (PyModule_AddIntConstant(module, "CONSOLE_SIZE", (long)sizeof(Console)) < 0 ||
                   PyModule_AddIntConstant(module, "WINDOW_OFFSET", (long)offsetof(Console, ports.window)) < 0))
        Py_CLEAR(module);
    return module;
}
