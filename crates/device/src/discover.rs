use std::sync::OnceLock;

use opencl3::device::CL_DEVICE_TYPE_ALL;
use opencl3::error_codes::{ClError, DLOPEN_FUNCTION_NOT_AVAILABLE, DLOPEN_RUNTIME_LOAD_FAILED};
use opencl3::platform::get_platforms;
use sourcebook_core::{Error, Result};

use crate::{Device, Kind, driver};

const INSTALL_A_DRIVER: &str = "install your device's OpenCL driver, or PoCL for the CPU (on Debian \
                                and Ubuntu: pocl-opencl-icd and ocl-icd-libopencl1)";
/// What the loader answers when no driver is registered with it.
const PLATFORM_NOT_FOUND: i32 = -1001;

struct Discovery {
    devices: Vec<Device>,
    hint: Option<String>,
}

/// Every OpenCL device, with GPUs first and CPUs last. With no loader or no driver there are none.
///
/// The driver is asked once, so each call gives the same devices, with the same pools.
pub fn devices() -> Vec<Device> {
    found().devices.clone()
}

/// Why [`devices`] is empty or lacks a device, and what to do about it.
pub fn hint() -> Option<&'static str> {
    found().hint.as_deref()
}

/// The first of [`devices`], or an error with the [`hint`].
///
/// # Errors
///
/// [`Unsupported`](sourcebook_core::ErrorKind::Unsupported) if there is no device.
pub fn default_device() -> Result<Device> {
    found().devices.first().cloned().ok_or_else(|| Error::unsupported(hint().unwrap_or_default()))
}

fn found() -> &'static Discovery {
    static FOUND: OnceLock<Discovery> = OnceLock::new();
    FOUND.get_or_init(|| {
        let mut devices = Vec::new();
        let mut hint = None;
        // A broken driver must not hide the devices of the others.
        for device in describe_all() {
            match device {
                Ok(device) => devices.push(device),
                Err(error) => hint = hint.or(Some(error.to_string())),
            }
        }
        devices.sort_by_key(|device| (device.kind() != Kind::Gpu, device.kind() == Kind::Cpu));
        if devices.is_empty() {
            hint = hint.or(Some(format!("no OpenCL driver offers a device; {INSTALL_A_DRIVER}")));
        }
        Discovery { devices, hint }
    })
}

fn describe_all() -> Vec<Result<Device>> {
    if let Err(error) = driver::require_own_process() {
        return vec![Err(error)];
    }
    let platforms = match get_platforms() {
        Ok(platforms) => platforms,
        Err(ClError(PLATFORM_NOT_FOUND)) => Vec::new(),
        Err(ClError(DLOPEN_RUNTIME_LOAD_FAILED | DLOPEN_FUNCTION_NOT_AVAILABLE)) => {
            return vec![Err(Error::unsupported(format!(
                "no OpenCL loader (libOpenCL.so.1) was found; {INSTALL_A_DRIVER}, or name a loader \
                 in OPENCL_DYLIB_PATH"
            )))];
        }
        Err(error) => return vec![Err(driver::failed("to list its platforms")(error))],
    };
    let describe = |ids: Result<Vec<_>, ClError>| match ids {
        Ok(ids) => ids.into_iter().map(Device::describe).collect(),
        Err(error) => vec![Err(driver::failed("to list a platform's devices")(error))],
    };
    platforms
        .iter()
        .flat_map(|platform| describe(platform.get_devices(CL_DEVICE_TYPE_ALL)))
        .collect()
}
