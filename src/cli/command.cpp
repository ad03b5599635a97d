#include "cli/command.h"

#include "base/error.h"
#include "base/log.h"
#include "config/groups.h"

namespace rdma_stack {
namespace {

constexpr std::pair<std::string_view, std::string_view> short_options[] = {
    {"-h", "--help"},
    {"-n", "--dry-run"},
    {"-q", "--quiet"},
    {"-v", "--verbose"},
};

bool is_option(std::string_view argument) {
    return argument.size() > 1 && argument.starts_with('-');
}

const Command& command_named(std::string_view name) {
    std::vector<std::string_view> names;
    for (const Command* command : commands) {
        if (command->name == name)
            return *command;
        // Whoever types "start" must not be led to take the stack down.
        if (command != &restart_command || name.starts_with("re"))
            names.push_back(command->name);
    }
    const std::string hint = name == "start" ? "; udev starts all that is needed, and rdma-stack apply does it by hand"
                                             : suggestion(name, names);
    throw InputError(cat("unknown command ", quote(name), hint, "\nSee rdma-stack --help."));
}

bool takes_value(std::string_view argument) {
    const auto is_it = [&](const Option& option) { return option.needs_value() && option.name == argument.substr(2); };
    return std::ranges::any_of(common_options, is_it) || std::ranges::any_of(commands, [&](const Command* command) {
               return std::ranges::any_of(command->options, is_it);
           });
}

const Option& option_named(const Command& command, std::string_view spelled) {
    for (const auto& [letter, name] : short_options)
        if (spelled == letter)
            spelled = name;
    Strings known;
    for (const std::span<const Option> options : {command.options, std::span<const Option>(common_options)}) {
        for (const Option& option : options) {
            if (known.emplace_back(cat("--", option.name)) == spelled)
                return option;
        }
    }
    throw InputError(cat(command.name, " has no option ", quote(spelled),
                         suggestion(spelled, {known.begin(), known.end()}), "\nSee rdma-stack ", command.name,
                         " --help."));
}

void check_operands(const Command& command, const Strings& operands) {
    const std::string usage = cat("\nUsage: rdma-stack ", command.name, " [OPTION...] ", command.operands);
    if (operands.empty() && !command.operands.empty() && !command.operands.starts_with('['))
        throw InputError(cat(command.name, " needs an argument", usage));
    const std::size_t most = command.operands.empty() ? 0 : 1;
    if (operands.size() > most && command.operands.find("...") == std::string_view::npos)
        throw InputError(cat("unexpected argument ", quote(operands[most]), usage));
}

} // namespace

bool Invocation::has(std::string_view option) const {
    return value(option).has_value();
}

std::optional<std::string> Invocation::value(std::string_view option) const {
    const auto last =
        std::find_if(options.rbegin(), options.rend(), [&](const auto& given) { return given.first == option; });
    return last == options.rend() ? std::nullopt : std::optional(last->second);
}

Milliseconds Invocation::seconds(std::string_view option, Milliseconds fallback) const {
    const auto text = value(option);
    if (!text)
        return fallback;
    if (text == "infinity")
        return Milliseconds{UINT32_MAX} * 1000;
    const auto parts = split(*text, '.');
    const auto whole = parse_number<std::uint32_t>(parts[0]);
    const auto thousandths = parse_number<std::uint32_t>(cat(parts.size() > 1 ? parts[1] : "", "000").substr(0, 3));
    if (!whole || !thousandths || parts.size() > 2 || text->find_first_not_of("0123456789.") != std::string::npos)
        throw InputError(cat("--", option, " takes a number of seconds, such as 60 or 0.5, not ", quote(*text)));
    return Milliseconds{*whole} * 1000 + *thousandths;
}

std::string Invocation::format(std::string_view third) const {
    const std::vector<std::string_view> formats{"text", "json", third};
    std::string chosen = lower(value("format").value_or(has("json") ? "json" : "text"));
    if (!contains(formats, chosen))
        throw InputError(
            cat("--format takes text, json or ", third, ", not ", quote(chosen), suggestion(chosen, formats)));
    if (has("json") && chosen != "json")
        throw InputError(cat("--json and --format=", chosen, " contradict each other"));
    return chosen;
}

std::vector<Selector> Invocation::selectors() const {
    std::vector<Selector> parsed;
    for (const std::string& operand : operands)
        parsed.push_back(parse_selector(operand));
    bind_groups(root, parsed);
    return parsed;
}

// Options may stand before the command, and their values must not be taken for it.
const Command* take_command(Strings& arguments) {
    for (std::size_t i = 0; i < arguments.size(); i += takes_value(arguments[i]) ? 2 : 1) {
        if (is_option(arguments[i]))
            continue;
        const Command& command = command_named(arguments[i]);
        arguments.erase(arguments.begin() + static_cast<std::ptrdiff_t>(i));
        return &command;
    }
    return nullptr;
}

Invocation parse_arguments(const Command& command, const Strings& arguments) {
    Invocation invocation{.command = &command, .arguments = arguments};
    bool options_ended = false;
    for (std::size_t i = 0; i < arguments.size(); ++i) {
        const std::string_view argument = arguments[i];
        if (options_ended || !is_option(argument)) {
            invocation.operands.emplace_back(argument);
        } else if (argument == "--") {
            options_ended = true;
        } else {
            const std::size_t equals = argument.find('=');
            const bool attached = equals != std::string_view::npos;
            const Option& option = option_named(command, argument.substr(0, equals));
            if (option.value.empty() && attached)
                throw InputError(cat("--", option.name, " takes no value"));
            std::string_view value = attached ? argument.substr(equals + 1) : "";
            if (option.needs_value() ? !attached && ++i == arguments.size() : attached && value.empty())
                throw InputError(cat("--", option.name, " needs a value: ", option.value));
            if (option.needs_value() && !attached)
                value = arguments[i];
            invocation.options.emplace_back(option.name, value);
        }
    }
    if (invocation.has("help") || invocation.has("version"))
        return invocation;
    check_operands(command, invocation.operands);
    if (const auto directory = invocation.value("root")) {
        invocation.root = Root(*directory);
        // A wrong path would look like a host with nothing to find fault with.
        if (!invocation.root.exists("/sys/"))
            throw InputError(cat(quote(*directory), " is no copy of a host: it has no directory sys"));
    }
    return invocation;
}

int report_config_errors(const Config& config, int exit_code) {
    for (const std::string& error : config.errors)
        log_error(error);
    return config.errors.empty() ? exit_code : exit_bad_input;
}

} // namespace rdma_stack
