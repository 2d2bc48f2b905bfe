//! The boundary with C, for both the driver and the runtime.
//!
//! A caller's pointers arrive as [`In`], [`Out`] and [`Text`]. Safe code cannot make one from an
//! address, so each is either null or as valid as CUDA's documentation requires of that argument.
//! That is the argument for every `unsafe` block here.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::ffi::{CStr, c_char};
use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Mutex, PoisonError};
use std::{ptr, slice};

use crate::error::{Error, Result};

/// Names an object: a context, a stream, a function and so on.
pub type Handle = usize;

thread_local! {
    /// That of the function that this thread called last, which says what stream 0 means.
    pub static SUFFIX: Cell<&'static str> = const { Cell::new("") };
}

/// Exports C functions that return an error code. A list after the name gives the suffixes to
/// export it with.
macro_rules! api {
    ($($(#[doc = $doc:literal])* fn $name:ident $([$($suffix:literal),+])? ($($params:tt)*) $body:block)*) => {
        $(api!(@each $name [$($($suffix)+)?] ($($params)*) $body);)*
    };
    (@each $name:ident [] $params:tt $body:block) => { api!(@one $name "" $params $body); };
    (@each $name:ident [$($suffix:literal)+] $params:tt $body:block) => { $(api!(@one $name $suffix $params $body);)+ };
    (@one $name:ident $suffix:literal ($($params:tt)*) $body:block) => {
        const _: () = {
            #[unsafe(export_name = concat!(stringify!($name), $suffix))]
            extern "C" fn exported($($params)*) -> u32 {
                $crate::ffi::SUFFIX.set($suffix);
                $crate::status($crate::ffi::contain(|| $body))
            }
        };
    };
}

/// Exports functions that only say that they are not supported.
macro_rules! unsupported {
    ($($name:ident $([$($suffix:literal),+])?)*) => {
        api! { $(fn $name $([$($suffix),+])? () { Err($crate::ffi::unsupported(stringify!($name))) })* }
    };
}

/// Turns a panic into an error.
pub fn contain<T>(call: impl FnOnce() -> Result<T>) -> Result<T> {
    panic::catch_unwind(AssertUnwindSafe(call)).unwrap_or(Err(Error::UNKNOWN))
}

pub fn unsupported(what: &str) -> Error {
    tell(&format!("{what} is not supported"));
    Error::NOT_SUPPORTED
}

/// Writes to standard error, once for each message.
pub fn tell(message: &str) {
    static TOLD: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if TOLD.lock().unwrap_or_else(PoisonError::into_inner).insert(message.into()) {
        let _ = io::stderr().write_all(format!("warpstep: {message}\n").as_bytes());
    }
}

/// Fails with `INVALID_VALUE` unless the condition holds.
pub fn require(condition: bool) -> Result {
    if condition { Ok(()) } else { Err(Error::INVALID_VALUE) }
}

/// A pointer to the caller's value or array.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct In<T>(*const T);

impl<T: Copy> In<T> {
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    #[allow(dead_code, reason = "only the runtime needs it")]
    pub fn address(self) -> usize {
        self.0.addr()
    }

    pub fn get(self) -> Result<T> {
        self.at(0)
    }

    pub fn at(self, index: usize) -> Result<T> {
        require(!self.is_null())?;
        // SAFETY: see the top of the file.
        Ok(unsafe { self.0.add(index).read_unaligned() })
    }

    pub fn to_vec(self, count: usize) -> Result<Vec<T>> {
        if count == 0 {
            return Ok(Vec::new());
        }
        require(!self.is_null() && self.0.is_aligned())?;
        // SAFETY: see the top of the file.
        Ok(unsafe { slice::from_raw_parts(self.0, count) }.to_vec())
    }

    /// What lies some bytes further on, for data that describes its own layout.
    pub fn field<U: Copy>(self, offset: usize) -> Result<U> {
        require(!self.is_null())?;
        In(self.0.wrapping_byte_add(offset).cast()).get()
    }
}

/// A pointer to where the caller wants a result.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Out<T>(*mut T);

impl<T: Copy> Out<T> {
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn set(self, value: T) -> Result {
        self.set_all(&[value])
    }

    /// For a result that the caller need not ask for.
    pub fn offer(self, value: T) -> Result {
        if self.is_null() { Ok(()) } else { self.set(value) }
    }

    pub fn set_all(self, values: &[T]) -> Result {
        require(!self.is_null())?;
        // SAFETY: see the top of the file. Copying bytes needs no alignment.
        unsafe {
            ptr::copy_nonoverlapping(
                values.as_ptr().cast::<u8>(),
                self.0.cast(),
                size_of_val(values),
            )
        };
        Ok(())
    }

    /// For an argument that is read as well as written.
    pub fn input(self) -> In<T> {
        In(self.0)
    }
}

/// A C string of the caller's.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Text(*const c_char);

impl Text {
    pub fn get(&self) -> Result<&CStr> {
        require(!self.0.is_null())?;
        // SAFETY: see the top of the file.
        Ok(unsafe { CStr::from_ptr(self.0) })
    }
}
