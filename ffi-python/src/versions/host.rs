//! A host and the context of a call, copied out of Python.

use pyo3::prelude::*;
use schedlet::versions::boinc::{BoincContext, BoincGpu, BoincHost, BoincOpencl, BoincWsl};
use self_cell::self_cell;

use super::fields::{Fields, whole};

/// The parts of a record that own memory, beside the rest of it.
struct Owned<Numbers, const TEXTS: usize> {
    numbers: Numbers,
    texts: [String; TEXTS],
    facts: Vec<(String, u64)>,
}

struct HostRecord {
    host: Owned<BoincHost<'static>, 7>,
    platforms: Vec<String>,
    wsl: Vec<Owned<BoincWsl<'static>, 3>>,
    gpus: Vec<Owned<BoincGpu<'static>, 2>>,
    opencl_cpu: Vec<BoincOpencl>,
}

struct HostLists<'a> {
    platforms: Vec<&'a str>,
    wsl: Vec<BoincWsl<'a>>,
    facts: Vec<(&'a str, u64)>,
    gpu_facts: Vec<Vec<(&'a str, u64)>>,
}

self_cell!(
    struct HostCell {
        owner: HostRecord,
        #[covariant]
        dependent: HostLists,
    }
);

/// A copy of a `Host`, which it makes once.
#[pyclass(frozen, module = "schedlet._versions")]
pub(crate) struct NativeHost(HostCell);

#[pymethods]
impl NativeHost {
    #[new]
    fn new(host: &Bound<'_, PyAny>) -> PyResult<Self> {
        Ok(Self(HostCell::new(read_host(Fields(host))?, |record| HostLists {
            platforms: record.platforms.iter().map(String::as_str).collect(),
            wsl: (record.wsl.iter())
                .map(|Owned { numbers, texts: [name, libc, docker_version], .. }| BoincWsl {
                    name,
                    libc,
                    docker_version,
                    ..*numbers
                })
                .collect(),
            facts: record.host.facts(),
            gpu_facts: record.gpus.iter().map(Owned::facts).collect(),
        })))
    }
}

impl NativeHost {
    /// Lends the kernel's form of the host, with a `Context` or `None`.
    pub(super) fn with<T>(
        &self,
        context: &Bound<'_, PyAny>,
        work: impl FnOnce(&BoincHost) -> PyResult<T>,
    ) -> PyResult<T> {
        let (record, lists) = (self.0.borrow_owner(), self.0.borrow_dependent());
        let gpus: Vec<_> = (record.gpus.iter().zip(&lists.gpu_facts))
            .map(|(Owned { numbers, texts: [kind, cal_version], .. }, own_facts)| BoincGpu {
                kind,
                cal_version,
                own_facts,
                ..*numbers
            })
            .collect();
        let (context, preferences) = read_context(Fields(context))?;
        let preferences: Vec<_> = preferences.iter().map(|(tag, text)| (&**tag, &**text)).collect();
        let [
            cpu_vendor,
            cpu_model,
            cpu_features,
            os_name,
            os_version,
            vbox_version,
            docker_version,
        ] = &record.host.texts;
        work(&BoincHost {
            platforms: &lists.platforms,
            cpu_vendor,
            cpu_model,
            cpu_features,
            os_name,
            os_version,
            vbox_version,
            docker_version,
            wsl: &lists.wsl,
            gpus: &gpus,
            opencl_cpu: &record.opencl_cpu,
            own_facts: &lists.facts,
            context: BoincContext { preferences: &preferences, ..context },
            ..record.host.numbers
        })
    }
}

impl<Numbers, const TEXTS: usize> Owned<Numbers, TEXTS> {
    fn read(it: Fields, numbers: Numbers, names: [&str; TEXTS]) -> PyResult<Self> {
        let mut texts = [const { String::new() }; TEXTS];
        for (text, name) in texts.iter_mut().zip(names) {
            *text = it.get(name)?;
        }
        Ok(Self { numbers, texts, facts: Vec::new() })
    }

    fn with_facts(self, it: Fields) -> PyResult<Self> {
        Ok(Self { facts: it.named("facts", whole)?, ..self })
    }

    fn facts(&self) -> Vec<(&str, u64)> {
        self.facts.iter().map(|(name, value)| (name.as_str(), *value)).collect()
    }
}

fn read_host(it: Fields) -> PyResult<HostRecord> {
    let numbers = BoincHost {
        client_version: it.whole("client_version")?,
        ncpus: it.whole("cpus")?,
        fpops: it.get("cpu_flops")?,
        ram: it.whole("memory")?,
        vm_disabled: it.get("vm_disabled")?,
        wsl_disabled: it.get("wsl_disabled")?,
        docker_disabled: it.get("docker_disabled")?,
        ..BoincHost::default()
    };
    let texts = [
        "cpu_vendor",
        "cpu_model",
        "cpu_features",
        "os_name",
        "os_version",
        "vbox_version",
        "docker_version",
    ];
    Ok(HostRecord {
        host: Owned::read(it, numbers, texts)?.with_facts(it)?,
        platforms: it.each("platforms", |name| name.extract())?,
        wsl: it.each("wsl", |wsl| read_wsl(Fields(wsl)))?,
        gpus: it.each("gpus", |gpu| read_gpu(Fields(gpu)))?,
        opencl_cpu: it.each("opencl_cpu", read_opencl)?,
    })
}

fn read_wsl(it: Fields) -> PyResult<Owned<BoincWsl<'static>, 3>> {
    let (version, disallowed) = (it.whole("version")?, it.get("disallowed")?);
    let numbers = BoincWsl { version, disallowed, ..BoincWsl::default() };
    Owned::read(it, numbers, ["name", "libc", "docker_version"])
}

fn read_gpu(it: Fields) -> PyResult<Owned<BoincGpu<'static>, 2>> {
    let numbers = BoincGpu {
        count: it.whole::<u32>("count")?,
        peak_flops: it.get("peak_flops")?,
        ram: it.whole("memory")?,
        opencl: it.optional("opencl", read_opencl)?,
        compcap: it.whole("compcap")?,
        cuda_version: it.whole("cuda_version")?,
        driver_version: it.whole("driver_version")?,
        cal_target: it.whole("cal_target")?,
        ati_libs: it.get("ati_libs")?,
        amd_libs: it.get("amd_libs")?,
        metal: it.whole("metal")?,
        in_wsl: it.get("in_wsl")?,
        ..BoincGpu::default()
    };
    Owned::read(it, numbers, ["kind", "cal_version"])?.with_facts(it)
}

fn read_opencl(record: &Bound<'_, PyAny>) -> PyResult<BoincOpencl> {
    let it = Fields(record);
    Ok(BoincOpencl {
        ram: it.whole("memory")?,
        revision: it.whole("revision")?,
        version: it.whole("version")?,
        fp64: it.get("fp64")?,
        reserved: 0,
    })
}

fn read_context(it: Fields) -> PyResult<(BoincContext<'static>, Vec<(String, String)>)> {
    if it.0.is_none() {
        return Ok(Default::default());
    }
    let context = BoincContext {
        user_id: it.optional("user_id", whole)?,
        preferences: &[],
        job_id: it.optional("job_id", whole)?,
        batch: it.optional("batch", whole)?,
        chance: it.get("chance")?,
    };
    Ok((context, it.named("preferences", |text| text.extract())?))
}
