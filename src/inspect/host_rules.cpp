#include "inspect/rules.h"

namespace rdma_stack {
namespace {

// Distros default to 64 KiB, 8 MiB or 64 MiB. A job registers far more.
constexpr std::uint64_t largest_low_memlock = 64 << 20;

Verdict bad_configuration(const Facts&, const std::string& error) {
    return Finding{Severity::error, error, "Correct that line, and confirm it with rdma-stack config."};
}

Verdict doubtful_configuration(const Facts&, const std::string& warning) {
    return Finding{Severity::warning, warning, "Correct that line, and confirm it with rdma-stack config."};
}

Verdict ignored_file(const Facts&, const IgnoredFile& file) {
    return Finding{Severity::warning, file.message, file.advice};
}

Verdict section_unused(const Facts&, const UnusedSection& section) {
    if (section.is_elsewhere)
        return std::nullopt;
    return Finding{Severity::warning,
                   cat(section.origin, ": [", section.header, "] matches nothing here",
                       section.hint.empty() ? "" : "; ", section.hint),
                   "Correct or remove it. For one image on several kinds of node, use a [group] with machine."};
}

void hooks_pending(const Facts& facts, Findings& findings) {
    for (const HookResult& each : facts.pending_hooks) {
        const bool is_queued = each.failure.empty();
        add_verdict(findings,
                    Finding{Severity::warning,
                            cat("the hook ", each.hook, " has yet to run", is_queued ? "" : ": ", each.failure),
                            is_queued ? "It is queued or running. If that lasts, see journalctl -t rdma-stack."
                                      : "Run rdma-stack apply while no job uses the device."},
                    each.device);
    }
}

Verdict no_match(const Facts&, const Unmatched& selector) {
    return Finding{
        Severity::error, selector.message,
        selector.is_mistyped
            ? "Correct the selector."
            : "If the selector is right, an adapter is missing: run rdma-stack check with no selector, and lspci."};
}

Verdict restart_pending(const Facts& facts) {
    if (!facts.restart_pending)
        return std::nullopt;
    return Finding{Severity::warning, "a restart began and has not finished, so the stack may be partly down",
                   "Finish it with rdma-stack restart --resume, or undo it with --rollback."};
}

Verdict restart_needed(const Facts& facts) {
    if (facts.outdated.names.empty())
        return std::nullopt;
    return Finding{Severity::warning, join(facts.outdated.reasons, "; "),
                   cat("Run rdma-stack restart --scope=", scope_name(facts.outdated.scope),
                       " --if-needed while the host is idle, or reboot.")};
}

std::string module_subject(const ModuleFacts& module) {
    return cat(module.name, ", needed for ", module.needed_for, ',');
}

// rdma-core's lists also name storage protocols, which most hosts never use.
Severity severity_of_absence(const ModuleFacts& module) {
    const bool essential = contains(words("ib_uverbs rdma_ucm ib_umad ib_ipoib"), module.name);
    return essential || module.configured ? Severity::error : Severity::warning;
}

Verdict module_not_loaded(const Facts& facts, const ModuleFacts& module) {
    if (module.state != ModuleState::available || module.built_for)
        return std::nullopt;
    return Finding{
        severity_of_absence(module), module_subject(module) + " is not loaded",
        cat(module.configured ? "Run rdma-stack load." : load_advice(facts), " If that fails, dmesg has the cause.")};
}

Verdict module_denied(const Facts&, const ModuleFacts& module) {
    if (module.state != ModuleState::deny_listed)
        return std::nullopt;
    return Finding{module.required ? Severity::warning : Severity::info, module_subject(module) + " is deny-listed",
                   cat("Remove it from modprobe.d or the kernel's command line. If it is meant, add ", module.name,
                       " to skip in [modules].")};
}

Verdict module_missing(const Facts& facts, const ModuleFacts& module) {
    if (module.state != ModuleState::not_found || module.built_for || !module.required)
        return std::nullopt;
    return Finding{
        severity_of_absence(module),
        cat(module_subject(module), " is not installed for kernel ", facts.kernel_release.value_or("unknown")),
        "Install this kernel's extra modules. " + load_advice(facts)};
}

Verdict module_for_other_kernel(const Facts& facts, const ModuleFacts& module) {
    if (!module.built_for)
        return std::nullopt;
    return Finding{severity_of_absence(module),
                   cat(module_subject(module), " is not loaded: it was built for kernel ", *module.built_for, ", and ",
                       facts.kernel_release.value_or("another"), " is running"),
                   "Install or rebuild the modules for the running kernel, or boot the other one."};
}

Verdict hardware_without_device(const Facts& facts, const IdleFunction& function) {
    const std::string seen = cat("the adapter at ", function.address, " has no RDMA device");
    if (function.failed_probe)
        return Finding{Severity::warning, seen + ", and no driver is bound to it, though mlx5_core is loaded",
                       cat("Its probe has probably failed. See dmesg | grep ", function.address, '.')};
    if (!function.driver)
        return Finding{Severity::error, seen + ", and no driver is bound to it",
                       cat("Install and load its driver. If that is loaded, see dmesg | grep ", function.address, '.')};
    // Most Ethernet cards of the other core drivers cannot do RDMA, or have it switched off in firmware.
    const bool expected = function.rdma_module.starts_with("mlx") && !is_unwanted(facts, function.rdma_module);
    const Severity severity = function.fabric_adapter ? Severity::error : expected ? Severity::warning : Severity::info;
    const std::string bound = cat(seen, ", though ", *function.driver, " is bound to it");
    const std::string see_log =
        cat("See dmesg | grep ", function.address,
            function.fabric_adapter ? "." : ". RDMA may be switched off in the card's firmware.");
    if (function.rdma_module.empty())
        return Finding{severity, bound, see_log};
    const Explanation why = explain_absence(facts, function.rdma_module)
                                .value_or(Explanation{function.rdma_module + " is loaded", see_log});
    return Finding{severity, cat(bound, "; ", why.cause), why.advice};
}

Verdict watcher_not_running(const Facts& facts) {
    if (facts.watcher_running.value_or(true))
        return std::nullopt;
    return Finding{Severity::warning, "the watcher is not running, so descriptions will not follow the host name",
                   "Run systemctl start rdma-stack.service, and see journalctl -u rdma-stack.service."};
}

Verdict description_waiting(const Facts& facts, const DeviceFacts& device) {
    if (device.status.description.reason != Reason::waiting_for_name || !facts.hostname_visible)
        return std::nullopt;
    return Finding{Severity::warning,
                   cat("the description reads ", quote(device.status.description.text.value_or("")),
                       ", because the host has no name yet"),
                   "Name the host with hostnamectl or through DHCP, or set hostname in [description]."};
}

// By the driver of the PCI function. No iWARP driver takes one either.
bool takes_no_description(const DeviceFacts& device) {
    return contains(words("be2net efa enic erdma i40e iavf ice idpf mana qede"), device.status.driver) ||
           (device.virtual_function && device.status.driver == "mlx4_core") ||
           std::ranges::any_of(device.ports, [](const PortFacts& port) { return port.protocol == Protocol::iwarp; });
}

Verdict description_wrong(const Facts& facts, const DeviceFacts& device) {
    const Description& description = device.status.description;
    const bool failed = description.reason == Reason::failed;
    if (!failed && description.reason != Reason::pending)
        return std::nullopt;
    // What the host had learnt of its devices does not carry over to a copy.
    const bool unsure = facts.vantage == Vantage::copy && !failed;
    if (unsure && takes_no_description(device))
        return std::nullopt;
    return Finding{Severity::warning,
                   cat("the description reads ", quote(description.text.value_or("")), ", not ",
                       quote(description.wanted.value_or("")), failed ? "; " : "", description.error,
                       unsure ? "; on the live host it may count as an override" : ""),
                   failed                        ? "See dmesg for the driver's reason, then run rdma-stack describe."
                   : facts.config_errors.empty() ? "Run rdma-stack describe."
                                                 : "Correct the configuration, then run rdma-stack describe."};
}

void descriptions_collide(const Facts& facts, Findings& findings) {
    std::map<std::string, const DeviceFacts*> first_with;
    for (const DeviceFacts& device : facts.devices) {
        const Description& description = device.status.description;
        constexpr Reason ours_to_write[] = {Reason::ours, Reason::pending, Reason::failed};
        if (!description.wanted || !contains(ours_to_write, description.reason) || device.is_smi ||
            takes_no_description(device))
            continue;
        const DeviceFacts& first = *first_with.try_emplace(*description.wanted, &device).first->second;
        if (&first != &device && (device.covered || first.covered))
            findings.push_back({Severity::warning,
                                cat("it gets the same description as ", first.status.name, ", ",
                                    quote(*description.wanted), ", so the fabric's tools cannot tell them apart"),
                                "Put %d, %n or %g in the format.", device.status.name});
    }
}

Verdict verbs_library_missing(const Facts& facts) {
    if (!facts.verbs_library_missing)
        return std::nullopt;
    return Finding{Severity::info, "libibverbs is not installed, so only the kernel can use RDMA",
                   "For MPI, NCCL or other programs, install ibverbs-providers (Debian) or libibverbs (Red Hat)."};
}

// A port that a site has declared is there for jobs.
void verbs_provider_missing(const Facts& facts, Findings& findings) {
    for (const DeviceFacts& device : facts.devices) {
        if (!device.covered || device.has_verbs_provider.value_or(true))
            continue;
        const std::optional<Explanation> no_module = explain_absence(facts, "ib_uverbs");
        const Explanation why = no_module.value_or(
            Explanation{"it has no provider for it",
                        "Install ibverbs-providers (Debian), libibverbs (Red Hat) or the vendor's provider."});
        const std::string message = "libibverbs does not list this device, so programs do not see it: " + why.cause;
        const std::size_t before = findings.size();
        for (const PortFacts& port : device.ports)
            if (port.covered && port.role == Role::data && !port.groups.empty())
                add_verdict(findings, Finding{Severity::error, message, why.advice}, port);
        if (findings.size() == before && !no_module)
            add_verdict(findings, Finding{Severity::warning, message, why.advice}, device.status.name);
    }
}

Verdict device_file_missing(const Facts&, const DeviceFacts& device, const PortFacts& port) {
    if (!device.missing_file || port.role != Role::data)
        return std::nullopt;
    return Finding{port.selected ? Severity::error : Severity::warning,
                   *device.missing_file + " is missing, so no program here can open the device",
                   "Give the container that file, or ask only for its own ports. On the host, restart the device with "
                   "rdma-stack restart."};
}

Verdict memlock_low(const Facts& facts) {
    if (!facts.memlock || facts.memlock->bytes > largest_low_memlock)
        return std::nullopt;
    return Finding{facts.memlock->binds ? Severity::warning : Severity::info,
                   cat("this process may lock only ", facts.memlock->bytes / 1024, " KiB of memory",
                       facts.memlock->binds ? "" : "; root is exempt, but a job that inherits the limit is not"),
                   "Set memlock to unlimited in /etc/security/limits.d, and LimitMEMLOCK=infinity for slurmd and "
                   "other services."};
}

constexpr Rule rules[] = {
    {"config-invalid", each<&Facts::config_errors, bad_configuration>},
    {"config-doubtful", each<&Facts::config_warnings, doubtful_configuration>},
    {"config-ignored", each<&Facts::ignored_files, ignored_file>},
    {"section-unused", each<&Facts::unused_sections, section_unused>},
    {"hook-pending", hooks_pending},
    {"restart-pending", once<restart_pending>},
    {"restart-needed", once<restart_needed>},
    {"module-not-loaded", each<&Facts::modules, module_not_loaded>},
    {"module-denied", each<&Facts::modules, module_denied>},
    {"module-missing", each<&Facts::modules, module_missing>},
    {"module-wrong-kernel", each<&Facts::modules, module_for_other_kernel>},
    {"hardware-without-device", each<&Facts::idle_functions, hardware_without_device>},
    {"no-match", each<&Facts::unmatched, no_match>},
    {"watcher-not-running", once<watcher_not_running>},
    {"description-waiting", each_device<description_waiting>},
    {"description-wrong", each_device<description_wrong>},
    {"description-duplicate", descriptions_collide},
    {"verbs-library-missing", once<verbs_library_missing>},
    {"verbs-provider-missing", verbs_provider_missing},
    {"device-file-missing", each_port<device_file_missing>},
    {"memlock-low", once<memlock_low>},
};

} // namespace

constinit const std::span<const Rule> host_rules = rules;

} // namespace rdma_stack
