/* mlpack_aot._native: the one step of the binding that ctypes is too slow for, on Python's stable ABI.

   The loader is linked into this module and exported from it, so that the generated ctypes bindings, which do
   everything else, open the same file.

   This is C because Python ends a daemon thread by unwinding its stack where it asks for the GIL, and a
   destructor would then touch objects without holding it. */
#include <Python.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "mlpk/loader.h"

enum { MAX_RANK = 64 }; /* NumPy's */

/* An input or an output, for the length of a call. */
typedef struct port {
  mlpk_tensor tensor;
  Py_buffer view; /* its `obj` is null until there is an array */
  int64_t extents[MAX_RANK];
} port;

/* The members of a `_tensors.PortType`. */
enum { TYPE_DTYPE, TYPE_CODE, TYPE_BITS, TYPE_RANK };

typedef struct call {
  PyObject* array_type;
  mlpk_runner* runner;
  const char* function;
  PyObject* inputs;
  PyObject* input_types;
  PyObject* output_types;
  Py_ssize_t input_count;
  Py_ssize_t output_count;
  port* ports; /* the inputs, then the outputs */
  mlpk_value* values;
} call;

/* A call that runs without the GIL. Python only notes a signal, and runs its handler when it has the GIL
 * again. */
typedef struct released {
  PyThreadState* thread;
  int64_t next_look; /* for signals, in milliseconds; 0 before the first kernel */
} released;

static _Thread_local released* current;

/* An mlpk_should_stop. It is 1 if a handler has raised an exception. */
static int has_raised(void* unused) {
  enum { INTERVAL = 50 };
  released* self = current;
  struct timespec time;
  (void)unused;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  const int64_t now = (int64_t)time.tv_sec * 1000 + time.tv_nsec / 1000000;
  if (!self || now < self->next_look) return 0;
  const int is_first = self->next_look == 0;
  self->next_look = now + INTERVAL;
  if (is_first) return 0;
  if (syscall(SYS_gettid) != getpid()) { /* only the main thread runs handlers */
    self->next_look = INT64_MAX;
    return 0;
  }
  PyEval_RestoreThread(self->thread);
  const int raised = PyErr_CheckSignals() != 0;
  self->thread = PyEval_SaveThread();
  return raised;
}

static long type_number(PyObject* type, int member) { return PyLong_AsLong(PyTuple_GetItem(type, member)); }

/* Points a port at an array. Gives 0, with no exception set, unless that is dense, aligned and of the type.
 */
static int borrow(const call* self, port* input, PyObject* array, PyObject* type) {
  if ((PyObject*)Py_TYPE(array) != self->array_type) return 0;
  PyObject* dtype = PyObject_GetAttrString(array, "dtype");
  const int same = dtype && PyObject_RichCompareBool(dtype, PyTuple_GetItem(type, TYPE_DTYPE), Py_EQ) == 1;
  Py_XDECREF(dtype);
  if (!same || PyObject_GetBuffer(array, &input->view, PyBUF_ND) != 0) {
    PyErr_Clear();
    input->view.obj = NULL;
    return 0;
  }
  const Py_buffer* view = &input->view;
  const mlpk_dtype element = {(uint8_t)type_number(type, TYPE_CODE), (uint8_t)type_number(type, TYPE_BITS),
                              1};
  if (view->ndim > MAX_RANK || (uintptr_t)view->buf % (uintptr_t)view->itemsize != 0) return 0;
  for (int axis = 0; axis < view->ndim; ++axis) input->extents[axis] = view->shape[axis];
  input->tensor = mlpk_make_tensor(view->buf, element, view->ndim, input->extents);
  return 1;
}

/* Makes an array of a tensor's shape, which `view` then owns. Gives 0 with an exception set. */
static int allocate(const call* self, const mlpk_tensor* tensor, PyObject* type, Py_buffer* view) {
  PyObject* shape = PyTuple_New(tensor->ndim);
  for (int axis = 0; shape && axis < tensor->ndim; ++axis) {
    PyObject* extent = PyLong_FromLongLong(tensor->shape[axis]);
    if (!extent || PyTuple_SetItem(shape, axis, extent) != 0) Py_CLEAR(shape);
  }
  if (!shape) return 0;
  PyObject* array =
      PyObject_CallFunctionObjArgs(self->array_type, shape, PyTuple_GetItem(type, TYPE_DTYPE), NULL);
  const int done = array && PyObject_GetBuffer(array, view, PyBUF_ND | PyBUF_WRITABLE) == 0;
  Py_DECREF(shape);
  Py_XDECREF(array);
  return done;
}

/* An output's array. If the data chose a size under the bound, it is a copy that holds no spare memory. */
static PyObject* result_of(const call* self, const port* output, PyObject* type) {
  int axis = 0;
  while (axis < output->tensor.ndim && output->extents[axis] == output->view.shape[axis]) ++axis;
  if (axis == output->tensor.ndim) return Py_NewRef(output->view.obj);

  Py_buffer view;
  if (!allocate(self, &output->tensor, type, &view)) return NULL;
  memcpy(view.buf, output->view.buf, (size_t)(view.len < output->view.len ? view.len : output->view.len));
  PyObject* array = Py_NewRef(view.obj);
  PyBuffer_Release(&view);
  return array;
}

static PyObject* run(const call* self) {
  port* outputs = self->ports + self->input_count;
  const mlpk_value* output_values = self->values + self->input_count;
  for (Py_ssize_t i = 0; i < self->input_count; ++i) {
    if (!borrow(self, &self->ports[i], PyTuple_GetItem(self->inputs, i),
                PyTuple_GetItem(self->input_types, i)))
      return Py_NewRef(Py_None);
  }
  for (Py_ssize_t i = 0; i < self->output_count; ++i) {
    const long rank = type_number(PyTuple_GetItem(self->output_types, i), TYPE_RANK);
    if (rank < 0 || rank > MAX_RANK) return PyErr_Format(PyExc_ValueError, "NumPy has no rank %ld", rank);
    outputs[i].tensor = mlpk_make_tensor(NULL, (mlpk_dtype){0}, (int32_t)rank, outputs[i].extents);
  }

  int status = mlpk_runner_output_shapes(self->runner, self->function, self->values, self->input_count,
                                         output_values, self->output_count);
  if (status != MLPK_OK) return PyLong_FromLong(status);
  for (Py_ssize_t i = 0; i < self->output_count; ++i) {
    if (!allocate(self, &outputs[i].tensor, PyTuple_GetItem(self->output_types, i), &outputs[i].view))
      return NULL;
    outputs[i].tensor.data = outputs[i].view.buf;
  }

  released* outer = current; /* a handler may make calls too */
  released own = {PyEval_SaveThread(), 0};
  current = &own;
  status = mlpk_runner_call(self->runner, self->function, self->values, self->input_count, output_values,
                            self->output_count);
  current = outer;
  PyEval_RestoreThread(own.thread);
  if (PyErr_Occurred()) return NULL;
  if (status != MLPK_OK) return PyLong_FromLong(status);

  PyObject* results = PyTuple_New(self->output_count);
  for (Py_ssize_t i = 0; results && i < self->output_count; ++i) {
    PyObject* array = result_of(self, &outputs[i], PyTuple_GetItem(self->output_types, i));
    if (!array || PyTuple_SetItem(results, i, array) != 0) Py_CLEAR(results);
  }
  return results;
}

static PyObject* call_function(PyObject* module, PyObject* const* arguments, Py_ssize_t count) {
  (void)module;
  if (count != 6) return PyErr_Format(PyExc_TypeError, "call takes 6 arguments, but was given %zd", count);
  call self = {.array_type = arguments[0],
               .runner = PyLong_AsVoidPtr(arguments[1]),
               .function = PyBytes_AsString(arguments[2]),
               .inputs = arguments[3],
               .input_types = arguments[4],
               .output_types = arguments[5],
               .input_count = PyTuple_Size(arguments[3]),
               .output_count = PyTuple_Size(arguments[5])};
  if (PyErr_Occurred()) return NULL;
  if (PyTuple_Size(self.input_types) != self.input_count)
    return PyErr_Format(PyExc_TypeError, "each input needs a type");

  const size_t ports = (size_t)(self.input_count + self.output_count);
  self.ports = PyMem_Malloc(ports * (sizeof(port) + sizeof(mlpk_value)));
  if (!self.ports) return PyErr_NoMemory();
  self.values = (mlpk_value*)(self.ports + ports);
  for (size_t i = 0; i < ports; ++i) {
    self.ports[i].view.obj = NULL;
    self.values[i] = (mlpk_value){MLPK_VALUE_TENSOR, &self.ports[i].tensor};
  }
  PyObject* result = run(&self);
  for (size_t i = 0; i < ports; ++i) PyBuffer_Release(&self.ports[i].view);
  PyMem_Free(self.ports);
  return result;
}

static PyObject* should_stop_address(PyObject* module, PyObject* unused) {
  (void)module, (void)unused;
  return PyLong_FromSize_t((uintptr_t)has_raised);
}

static PyMethodDef methods[] = {
    {"should_stop_address", should_stop_address, METH_NOARGS, "_native.pyi has the contract."},
    {"call", (PyCFunction)(void (*)(void))call_function, METH_FASTCALL, "_native.pyi has the contract."},
    {NULL, NULL, 0, NULL}};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "mlpack_aot._native", .m_methods = methods};

PyMODINIT_FUNC PyInit__native(void) { return PyModuleDef_Init(&definition); }
