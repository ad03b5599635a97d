#include "base/json.h"

#include "base/error.h"
#include "base/handle.h"

#include <cmath>
#include <jansson.h>

namespace rdma_stack {
namespace {

json_t* new_string(std::string_view text) {
    if (json_t* valid = json_stringn(text.empty() ? "" : text.data(), text.size()))
        return valid;
    std::string repaired;
    for (const char c : text)
        repaired += static_cast<unsigned char>(c) < 0x80 ? std::string(1, c) : "\xef\xbf\xbd";
    return json_stringn(repaired.data(), repaired.size());
}

// A whole number prints as 100, not 100.0.
json_t* new_number(double value) {
    if (!std::isfinite(value))
        return json_null();
    const auto whole = std::fabs(value) < 1e15 ? static_cast<json_int_t>(value) : 0;
    return static_cast<double>(whole) == value ? json_integer(whole) : json_real(value);
}

void expect(bool matches, const char* type, const Json& found) {
    if (!matches)
        throw InputError(cat("expected ", type, ", found ", found.dump(false).substr(0, 40)));
}

} // namespace

Json::Json(json_t* owned) : value_(owned) {
    if (value_ == nullptr)
        throw std::bad_alloc();
}

Json::Json() : Json(json_null()) {}
Json::Json(bool value) : Json(json_boolean(value)) {}
Json::Json(double value) : Json(new_number(value)) {}
Json::Json(std::string_view text) : Json(new_string(text)) {}
Json::Json(const Json& other) : Json(json_incref(other.value_)) {}

Json& Json::operator=(Json other) noexcept {
    std::swap(value_, other.value_);
    return *this;
}

Json::~Json() {
    json_decref(value_);
}

Json Json::from_integer(std::int64_t number) {
    return Json(json_integer(number));
}

Json Json::object(std::initializer_list<std::pair<const char*, Json>> members) {
    Json result(json_object());
    for (const auto& [key, value] : members)
        result.set(key, value);
    return result;
}

Json Json::array() {
    return Json(json_array());
}

Json Json::parse(std::string_view text) {
    json_error_t error;
    json_t* value = json_loadb(text.empty() ? "" : text.data(), text.size(), JSON_ALLOW_NUL, &error);
    if (value == nullptr)
        throw InputError(cat("line ", error.line, ": ", printable(error.text)));
    return Json(value);
}

Json& Json::set(const char* key, const Json& value) {
    expect(json_object_set(value_, key, value.value_) == 0, "an object", *this);
    return *this;
}

Json& Json::push(const Json& value) {
    expect(json_array_append(value_, value.value_) == 0, "an array", *this);
    return *this;
}

Json Json::operator[](const char* key) const {
    json_t* member = json_object_get(value_, key);
    return member == nullptr ? Json() : Json(json_incref(member));
}

bool Json::is_null() const {
    return json_is_null(value_);
}

bool Json::boolean() const {
    expect(json_is_boolean(value_), "true or false", *this);
    return json_is_true(value_);
}

std::int64_t Json::integer() const {
    expect(json_is_integer(value_), "a whole number", *this);
    return json_integer_value(value_);
}

std::string Json::string() const {
    expect(json_is_string(value_), "a string", *this);
    return {json_string_value(value_), json_string_length(value_)};
}

std::vector<Json> Json::items() const {
    expect(json_is_array(value_), "an array", *this);
    std::vector<Json> result;
    for (std::size_t i = 0; i < json_array_size(value_); ++i)
        result.push_back(Json(json_incref(json_array_get(value_, i))));
    return result;
}

std::string Json::dump(bool indented) const {
    const std::size_t flags = JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15);
    const Handle<char, free> text(json_dumps(value_, flags | JSON_INDENT(indented ? 2 : 0)));
    if (!text)
        throw std::bad_alloc();
    // DEL is the one control character that jansson leaves as it is.
    return join(split(text.get(), '\x7f'), "\\u007F");
}

} // namespace rdma_stack
