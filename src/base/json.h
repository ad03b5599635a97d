#pragma once

#include "base/text.h"

#include <initializer_list>

struct json_t;

namespace rdma_stack {

// A JSON value, on jansson. Copies share the value. Objects keep the order in which members were set.
class Json {
public:
    Json();
    Json(std::nullptr_t) : Json() {}
    Json(bool value);
    Json(double value);
    // Bytes that are not UTF-8 become U+FFFD.
    Json(std::string_view text);
    Json(const char* text) : Json(std::string_view(text)) {}
    Json(const std::string& text) : Json(std::string_view(text)) {}
    template <std::integral Number>
    Json(Number number) : Json(from_integer(static_cast<std::int64_t>(number))) {}
    template <class T>
    Json(const std::optional<T>& value) : Json(value ? Json(*value) : Json()) {}
    template <class T>
    Json(const std::vector<T>& values) : Json(array()) {
        for (const T& value : values)
            push(value);
    }
    Json(const Json& other);
    Json& operator=(Json other) noexcept;
    ~Json();

    static Json object(std::initializer_list<std::pair<const char*, Json>> members = {});
    static Json array();
    // Throws InputError with the line and the cause.
    static Json parse(std::string_view text);

    Json& set(const char* key, const Json& value);
    Json& push(const Json& value);

    // Null for a missing member.
    Json operator[](const char* key) const;
    bool is_null() const;
    // These throw InputError for a value of another type.
    bool boolean() const;
    std::int64_t integer() const;
    std::string string() const;
    std::vector<Json> items() const;

    // Pure ASCII, so it is safe on a terminal.
    std::string dump(bool indented = true) const;

private:
    explicit Json(json_t* owned);
    static Json from_integer(std::int64_t number);

    json_t* value_;
};

inline Json text_or_null(std::string_view text) {
    return text.empty() ? Json() : Json(text);
}

} // namespace rdma_stack
