// The filters, tests, methods and functions that chat templates use. An unknown one fails only when it is
// reached.
#pragma once

#include "packager/chat/value.h"

namespace mlpk::chat {

Value apply_filter(const std::string& name, const Value& value, const Arguments& arguments);
bool apply_test(const std::string& name, const Value& value, const Arguments& arguments);
Value call_method(const std::string& name, const Value& value, const Arguments& arguments);
Map global_functions();

}  // namespace mlpk::chat
