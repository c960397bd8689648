/* mlpack_aot._native: the one step of the binding that ctypes is too slow for, on Python's stable ABI.

   The loader is linked into this module and exported from it, so that the generated ctypes bindings, which do
   everything else, open the same file.

   This is C because Python ends a daemon thread by unwinding its stack where it asks for the GIL, and a
   destructor would then touch objects without holding it. */
#include <Python.h>
#include <string.h>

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

  PyThreadState* thread = PyEval_SaveThread();
  status = mlpk_runner_call(self->runner, self->function, self->values, self->input_count, output_values,
                            self->output_count);
  PyEval_RestoreThread(thread);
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

static PyMethodDef methods[] = {
    {"call", (PyCFunction)(void (*)(void))call_function, METH_FASTCALL, "_native.pyi has the contract."},
    {NULL, NULL, 0, NULL}};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "mlpack_aot._native", .m_methods = methods};

PyMODINIT_FUNC PyInit__native(void) { return PyModuleDef_Init(&definition); }
