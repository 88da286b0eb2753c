//! The classes, versions and hosts of `workloads/versions`, on which BOINC was timed.

use std::fs;

use schedlet::versions::boinc::{
    BoincClasses, BoincGpu, BoincHost, BoincOpencl, BoincTag, BoincWsl,
};
use schedlet::versions::{
    AppVersion, Application, ClassCapacity, PreparedHost, VersionsError, name_key,
};
use serde_json::Value;

use super::leak;
use super::plain::{Class, Latest};

/// One application of the workload, without regular expressions.
pub struct Workload {
    /// Its classes.
    pub classes: &'static BoincClasses<'static>,
    /// Its versions.
    pub application: Application<'static>,
    /// The same for the plain reference.
    pub plain: Latest,
    /// The index of the version that BOINC chose for each of [`hosts`].
    pub winners: Vec<Option<usize>>,
}

impl Workload {
    /// The application with 8, 32 or 128 versions.
    pub fn load(size: usize) -> Self {
        let capacity = ClassCapacity {
            classes: 128,
            requirements: 2048,
            device_recipes: 128,
            text_bytes: 4096,
        };
        let mut classes = BoincClasses::new(leak(BoincClasses::bytes(capacity)), capacity).unwrap();
        let spec = roxmltree::Document::parse(read(&format!("spec_{size}_plain.xml"))).unwrap();
        let mut add = |class: roxmltree::Node| {
            let tags = class.children().filter(roxmltree::Node::is_element).map(|tag| BoincTag {
                name: tag.tag_name().name(),
                value: tag.text().unwrap_or_default(),
            });
            Class::from(classes.add_class(tags).unwrap().general())
        };
        let elements = spec.root_element().children().filter(roxmltree::Node::is_element);
        let plain: Vec<_> = elements.map(&mut add).collect();
        let classes: &BoincClasses = Box::leak(classes.into());

        let listed = list(json(read(&format!("versions_{size}.json"))));
        let version = |it: &'static Value| AppVersion {
            platform: name_key(text(&it["platform"])),
            plan_class: name_key(text(&it["plan_class"])),
            number: whole(&it["version"]),
        };
        let versions: Vec<_> = listed.iter().map(version).collect();
        let buffer = leak(Application::bytes(size));
        let winners = list(&json(read("expected.json"))[format!("{size}_plain")]["winners"]);
        Self {
            classes,
            application: Application::new(buffer, classes.classes(), &versions).unwrap(),
            plain: Latest::new(&plain, &versions),
            winners: winners
                .iter()
                .map(|id| listed.iter().position(|it| it["id"] == *id))
                .collect(),
        }
    }

    /// Prepares a host in a buffer of its own.
    pub fn prepare(&self, host: &BoincHost) -> PreparedHost<'static> {
        self.classes.prepare(host, &mut no_patterns, leak(self.classes.host_bytes(host))).unwrap()
    }
}

/// The matcher for classes that have no regular expressions.
pub fn no_patterns(_: u32, _: &str) -> Result<bool, VersionsError> {
    Err(VersionsError::CallbackFailed)
}

/// The workload's 64 hosts.
pub fn hosts() -> Vec<BoincHost<'static>> {
    read("hosts.jsonl").lines().map(|line| host(json(line))).collect()
}

/// Those of [`hosts`] that have GPUs, each given 64 CPUs and four GPUs of its own kinds.
pub fn large_hosts() -> Vec<BoincHost<'static>> {
    let enlarge = |host: BoincHost<'static>| {
        let mut gpus = host.gpus.to_vec();
        gpus.iter_mut().for_each(|gpu| gpu.count = 1);
        gpus.first_mut()?.count += 4 - host.gpus.len() as u32;
        Some(BoincHost { ncpus: 64, gpus: gpus.leak(), ..host })
    };
    hosts().into_iter().filter_map(enlarge).collect()
}

fn host(it: &'static Value) -> BoincHost<'static> {
    let wsl = |it: &'static Value| BoincWsl {
        name: text(&it["name"]),
        version: whole(&it["version"]) as u32,
        libc: text(&it["libc"]),
        docker_version: text(&it["docker_version"]),
        disallowed: it["disallowed"] == true,
    };
    BoincHost {
        platforms: each(&it["platforms"], text),
        client_version: whole(&it["client_version"]) as u32,
        ncpus: whole(&it["ncpus"]) as u32,
        fpops: whole(&it["fpops"]) as f64,
        ram: whole(&it["ram"]),
        cpu_vendor: text(&it["cpu_vendor"]),
        cpu_model: text(&it["cpu_model"]),
        cpu_features: text(&it["cpu_features"]),
        os_name: text(&it["os_name"]),
        os_version: text(&it["os_version"]),
        vbox_version: text(&it["vbox_version"]),
        docker_version: text(&it["docker_version"]),
        vm_disabled: it["vm_disabled"] == true,
        wsl: each(&it["wsl"], wsl),
        gpus: each(&it["gpus"], gpu),
        opencl_cpu: each(&it["opencl_cpu"], opencl),
        ..BoincHost::default()
    }
}

fn gpu(it: &'static Value) -> BoincGpu<'static> {
    BoincGpu {
        kind: text(it.get("type").unwrap_or(&it["vendor"])),
        count: whole(&it["count"]) as u32,
        peak_flops: whole(&it["peak_flops"]) as f64,
        ram: whole(&it["ram"]),
        opencl: it.get("opencl").map(opencl),
        compcap: whole(&it["compcap"]) as u32,
        cuda_version: whole(&it["cuda_version"]) as u32,
        driver_version: whole(&it["driver_version"]) as u32,
        cal_version: text(&it["cal"]["version"]),
        cal_target: whole(&it["cal"]["target"]) as u32,
        ati_libs: it["cal"]["ati_libs"] == true,
        amd_libs: it["cal"]["amd_libs"] == true,
        metal: whole(&it["metal"]) as u32,
        ..BoincGpu::default()
    }
}

fn opencl(it: &Value) -> BoincOpencl {
    BoincOpencl {
        ram: whole(&it["ram"]),
        revision: whole(&it["revision"]) as u32,
        version: whole(&it["version"]) as u16,
        fp64: it["fp64"] == true,
        reserved: 0,
    }
}

fn read(name: &str) -> &'static str {
    let path = format!("{}/workloads/versions/{name}", env!("CARGO_MANIFEST_DIR"));
    fs::read_to_string(path).unwrap().leak()
}

fn json(text: &str) -> &'static Value {
    Box::leak(serde_json::from_str(text).unwrap())
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn each<T>(value: &'static Value, read: impl Fn(&'static Value) -> T) -> &'static [T] {
    list(value).iter().map(read).collect::<Vec<_>>().leak()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn whole(value: &Value) -> u64 {
    value.as_f64().unwrap_or_default() as u64
}
