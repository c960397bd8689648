//! Calls through a package's registry. The package checks types and sizes; this checks that each slice is
//! as long as its shape says.

use crate::abi;
use core::ffi::c_void;
use core::fmt;
use core::marker::PhantomData;
use core::ptr;

/// Why a call or the setting up of a model failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// An input's slice does not have exactly, or an output's at least, the elements of its shape.
    Length {
        /// The model's own name for the tensor.
        name: &'static str,
        /// The elements of its shape.
        expected: usize,
        /// The length of the slice.
        found: usize,
    },
    /// The package returned this status, which is one of the `abi::MLPK_ERROR_` constants.
    Status(abi::mlpk_status),
}

// Before Rust 1.81 the trait is only in std.
#[cfg(core_has_error)]
impl core::error::Error for Error {}
#[cfg(all(feature = "std", not(core_has_error)))]
extern crate std;
#[cfg(all(feature = "std", not(core_has_error)))]
impl std::error::Error for Error {}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Error::Length { name, expected, found } => {
                write!(out, "{:?} has {} elements, but its slice has {}", name, expected, found)
            }
            Error::Status(status) => match abi::describe_mlpk_status(status) {
                Some(meaning) => out.write_str(meaning),
                None => write!(out, "status {}", status),
            },
        }
    }
}

const BROKEN: Error = Error::Status(abi::MLPK_ERROR_PACKAGE);

fn check(status: abi::mlpk_status) -> Result<(), Error> {
    match status {
        abi::MLPK_OK => Ok(()),
        _ => Err(Error::Status(status)),
    }
}

/// A size that is too large for the ABI stays out of every dimension's range.
pub fn extent(size: usize) -> i64 {
    i64::try_from(size).unwrap_or(i64::MAX)
}

pub fn sizes<const RANK: usize>(extents: [i64; RANK]) -> [usize; RANK] {
    extents.map(|extent| usize::try_from(extent).unwrap_or(usize::MAX))
}

/// What a function says of one of its inputs or outputs: its name, and its element type's code and bits.
pub type Port = (&'static str, abi::mlpk_dtype_code, u8);

/// A borrowed shape and the slice that goes with it.
pub struct Tensor<'a> {
    port: Port,
    raw: abi::mlpk_tensor,
    length: usize,
    borrowed: PhantomData<&'a mut ()>,
}

impl<'a> Tensor<'a> {
    pub fn without_data(port: Port, shape: &'a mut [i64]) -> Self {
        let raw = abi::mlpk_tensor {
            data: ptr::null_mut(),
            device_type: abi::MLPK_DEVICE_CPU,
            device_id: 0,
            ndim: shape.len() as i32,
            dtype: abi::mlpk_dtype { code: port.1, bits: port.2, lanes: 1 },
            shape: shape.as_mut_ptr(),
            strides: ptr::null_mut(),
            byte_offset: 0,
        };
        Tensor { port, raw, length: 0, borrowed: PhantomData }
    }

    /// The package never writes an input.
    pub fn input<T>(port: Port, shape: &'a mut [i64], data: &'a [T]) -> Self {
        Self::without_data(port, shape).holding(data.as_ptr() as *mut c_void, data.len())
    }

    pub fn output<T>(port: Port, shape: &'a mut [i64], data: &'a mut [T]) -> Self {
        Self::without_data(port, shape).holding(data.as_mut_ptr().cast(), data.len())
    }

    fn holding(mut self, data: *mut c_void, length: usize) -> Self {
        self.raw.data = data;
        self.length = length;
        self
    }

    fn check(&self, may_be_longer: bool) -> Result<(), Error> {
        if (self.raw.dtype.code, self.raw.dtype.bits) != (self.port.1, self.port.2) {
            return Err(Error::Status(abi::MLPK_ERROR_DTYPE));
        }
        // SAFETY: the shape is borrowed for as long as the tensor lives, and has ndim extents.
        let shape = unsafe { core::slice::from_raw_parts(self.raw.shape, self.raw.ndim as usize) };
        let expected = shape.iter().fold(1, |count: usize, &extent| count.saturating_mul(sizes([extent])[0]));
        if self.length == expected || (may_be_longer && self.length > expected) {
            return Ok(());
        }
        Err(Error::Length { name: self.port.0, expected, found: self.length })
    }
}

fn values<const COUNT: usize>(tensors: &mut [Tensor<'_>; COUNT]) -> [abi::mlpk_value; COUNT] {
    let mut values = [abi::mlpk_value { kind: abi::MLPK_VALUE_TENSOR, pointer: ptr::null_mut() }; COUNT];
    for (value, tensor) in values.iter_mut().zip(tensors) {
        value.pointer = ptr::addr_of_mut!(tensor.raw).cast();
    }
    values
}

/// The package's instance and its workspace, both in the caller's memory.
pub struct Instance<'memory> {
    module: &'static abi::mlpk_module,
    raw: *mut c_void,
    memory: PhantomData<&'memory mut [u8]>,
}

// SAFETY: the module is constant, and all that changes is in the memory that the instance borrows mutably.
unsafe impl Send for Instance<'_> {}

impl<'memory> Instance<'memory> {
    /// # Safety
    /// `module` is what the package's query function gave, and `options` is null or valid for `'memory`.
    pub unsafe fn new(
        module: *const abi::mlpk_module,
        memory: &'memory mut [u8],
        options: *const abi::mlpk_options,
    ) -> Result<Self, Error> {
        let module = module.as_ref().ok_or(BROKEN)?;
        let alignment = module.alignment.max(8);
        let skipped = (memory.as_ptr() as usize).wrapping_neg() % alignment;
        let head = (module.instance_bytes + alignment - 1) / alignment * alignment;
        let bytes =
            memory.len().checked_sub(skipped + head).ok_or(Error::Status(abi::MLPK_ERROR_WORKSPACE))?;
        let raw = memory.as_mut_ptr().add(skipped);
        check(module.init.ok_or(BROKEN)?(raw.cast(), raw.add(head).cast(), bytes, options))?;
        Ok(Instance { module, raw: raw.cast(), memory: PhantomData })
    }

    pub fn reset(&mut self) {
        if let Some(reset) = self.module.reset {
            // SAFETY: the instance was set up by this module.
            unsafe { reset(self.raw) }
        }
    }

    /// Sets each output's shape to its bound for these inputs. No tensor's data is used.
    pub fn bound<const INPUTS: usize, const OUTPUTS: usize>(
        &self,
        function: u32,
        inputs: &mut [Tensor<'_>; INPUTS],
        outputs: &mut [Tensor<'_>; OUTPUTS],
    ) -> Result<(), Error> {
        let shapes = self.function(function)?.output_shapes.ok_or(BROKEN)?;
        // SAFETY: the package writes only as many extents as each output's ndim.
        check(unsafe { shapes(self.raw, values(inputs).as_ptr(), INPUTS, values(outputs).as_ptr(), OUTPUTS) })
    }

    /// Runs the function, and sets each output's shape to its real one.
    pub fn call<const INPUTS: usize, const OUTPUTS: usize>(
        &mut self,
        function: u32,
        inputs: &mut [Tensor<'_>; INPUTS],
        outputs: &mut [Tensor<'_>; OUTPUTS],
    ) -> Result<(), Error> {
        self.bound(function, inputs, outputs)?;
        inputs.iter().try_for_each(|input| input.check(false))?;
        outputs.iter().try_for_each(|output| output.check(true))?;
        let call = self.function(function)?.call.ok_or(BROKEN)?;
        // SAFETY: the package stays within the shapes, and each slice covers its shape.
        check(unsafe { call(self.raw, values(inputs).as_ptr(), INPUTS, values(outputs).as_ptr(), OUTPUTS) })
    }

    fn function(&self, index: u32) -> Result<&'static abi::mlpk_function, Error> {
        if index >= self.module.function_count {
            return Err(BROKEN);
        }
        // SAFETY: the registry is constant data with function_count entries.
        Ok(unsafe { &**self.module.functions.add(index as usize) })
    }
}
