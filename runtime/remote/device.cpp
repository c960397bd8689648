#include "runtime/remote/device.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "formats/base/error.h"
#include "formats/base/file_limits.h"
#include "formats/base/suggest.h"
#include "formats/base/text.h"
#include "formats/tensor/dlpack.h"
#include "formats/value/json.h"
#include "mlpk/registry.h"

namespace mlpk::remote {
namespace {

size_t padded(size_t bytes) { return (bytes + 7) / 8 * 8; }

void add_part(std::string& body, const void* data, size_t bytes) {
  if (bytes > 0) body.append(static_cast<const char*>(data), bytes);
  body.resize(padded(body.size()));
}

using Sizes = std::map<std::string, int64_t>;

// What the inputs make of the free dimensions.
Sizes sizes_of(const std::vector<manifest::Port>& ports, const std::vector<Tensor>& inputs) {
  Sizes sizes;
  for (size_t i = 0; i < inputs.size(); ++i) {
    for (size_t axis = 0; axis < ports[i].shape.size(); ++axis) {
      if (const auto* name = std::get_if<std::string>(&ports[i].shape[axis]))
        sizes[*name] = inputs[i].shape()[axis];
    }
  }
  return sizes;
}

// Takes the parts of a reply in turn.
class Parts {
 public:
  Parts(std::string_view body, std::string origin) : rest_(body), origin_(std::move(origin)) {}

  template <class T>
  std::vector<T> take(size_t count) {
    require(count <= rest_.size() / sizeof(T));
    std::vector<T> items(count);
    if (count > 0) std::memcpy(items.data(), rest_.data(), count * sizeof(T));
    rest_.remove_prefix(std::min(rest_.size(), padded(count * sizeof(T))));
    return items;
  }

  Tensor take_tensor(const manifest::Port& port, const Sizes& sizes) {
    const auto head = take<mlpk_remote_tensor>(1)[0];
    const Extents shape = take<int64_t>(head.rank);
    require(from_dlpack(head.dtype) == port.dtype &&
            std::ranges::equal(shape, port.max_shape, std::less_equal()));
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const auto* name = std::get_if<std::string>(&port.shape[axis]);
      if (name == nullptr) require(shape[axis] == port.max_shape[axis]);
      if (name != nullptr && sizes.contains(*name)) require(shape[axis] == sizes.at(*name));
    }
    const size_t count = element_count(shape);
    require(count <= rest_.size());
    return Tensor::from_bytes(port.dtype, shape, take<char>(count * byte_size(port.dtype)).data());
  }

 private:
  void require(bool holds) const {
    if (!holds) fail("{} sent a reply that does not fit the request\n  rebuild its firmware", origin_);
  }

  std::string_view rest_;
  std::string origin_;
};

size_t bound_bytes(const std::vector<manifest::Port>& ports) {
  size_t bytes = 0;
  for (const manifest::Port& port : ports) bytes += element_count(port.max_shape) * byte_size(port.dtype);
  return bytes;
}

// What needs no device to tell, and would take long to send.
void check_input(const manifest::Port& port, const Tensor& given) {
  bool fits = given.dtype() == port.dtype && given.shape().size() == port.shape.size();
  for (size_t axis = 0; fits && axis < port.shape.size(); ++axis) {
    const auto* fixed = std::get_if<int64_t>(&port.shape[axis]);
    fits = fixed == nullptr || *fixed == given.shape()[axis];
  }
  if (!fits) {
    fail("the input {} is {}, but {} was given", quote(port.name), printable(manifest::type_text(port)),
         describe(given));
  }
}

bool same_signature(manifest::Function a, const manifest::Function& b) {
  a.workspace_bytes = b.workspace_bytes;  // which depends on what other targets were built
  return a == b;
}

}  // namespace

Device::Device(const std::string& url, Clock::duration timeout, Notes note)
    : link_(url, timeout, std::move(note)),
      welcome_(Parts(link_.welcome(), name()).take<mlpk_remote_welcome>(1)[0]) {
  if (welcome_.package_count > kMaxPackagesInFile)
    fail("{} claims {} packages, and a device may have {}", name(), welcome_.package_count,
         kMaxPackagesInFile);
  for (uint32_t index = 0; index < welcome_.package_count; ++index) {
    const mlpk_remote_request which = {.package = index};
    Request request{.kind = MLPK_REMOTE_DESCRIBE};
    add_part(request.body, &which, sizeof which);
    Reply reply = link_.exchange(request);
    if (reply.status != MLPK_OK)
      fail("{} cannot describe its package {}: {}", name(), index, mlpk_status_text(reply.status));
    reply.body.erase(reply.body.find_last_not_of('\0') + 1);
    packages_.push_back(value::from_json<manifest::Descriptor>(reply.body, name()));
  }
  if (packages_.empty()) fail("{} serves no package\n  list them in its mlpk_agent_config", name());
}

const manifest::Descriptor& Device::package(const std::string& wanted) const {
  if (const manifest::Descriptor* found = find_named(packages_, wanted)) return *found;
  fail("{} has no package {}{}", name(), quote(wanted),
       suggest_and_list(wanted, names_of(packages_), "packages"));
}

const manifest::Descriptor& Device::copy_of(const manifest::Manifest& manifest) const {
  const manifest::Descriptor& copy = package(manifest.name);
  if (std::ranges::equal(copy.functions, manifest.functions, same_signature)) {
    const manifest::Target* target = manifest::find_target(manifest, copy.target);
    if (target == nullptr) {
      fail(
          "the package {} on {} is for {}, and the file has no such target\n  give the file that the "
          "firmware was linked with",
          quote(manifest.name), name(), printable(copy.target));
    }
    if (!target->build_id) {
      fail(
          "the file does not record which build of {} it is, so {} may hold another\n  build the package "
          "again, and link the firmware with it",
          quote(manifest.name), name());
    }
    if (copy.build_id == target->build_id) return copy;
    fail(
        "{} holds another build of {} than the file\n  the device has {}, and the file {}\n  link the "
        "firmware with this package",
        name(), quote(manifest.name), printable(copy.build_id.value_or("an older one")),
        printable(*target->build_id));
  }
  const auto signatures = mapped<std::string>(copy.functions, manifest::signature_text);
  fail("the package {} on {} has other functions than the file{}\n  link the firmware with this package",
       quote(manifest.name), name(), list_line("on the device", signatures));
}

void Device::refuse(const manifest::Function& function, const std::vector<Tensor>& inputs, int status) const {
  if (status == MLPK_ERROR_MEMORY) {
    fail(
        "the call does not fit in the agent's buffer of {} bytes on {}\n  give it "
        "MLPK_AGENT_BUFFER_WORDS({}, {})",
        welcome_.buffer_bytes, name(), bound_bytes(function.inputs) + bound_bytes(function.outputs),
        function.inputs.size() + function.outputs.size());
  }
  std::vector<std::string> given;
  std::vector<std::string> ranges;
  for (const Tensor& input : inputs) given.push_back(describe(input));
  for (const auto& dim : function.free_dims)
    ranges.push_back(fmt::format("{} = {}..{}", dim.name, dim.min, dim.max));
  fail("{} failed on {}: {}\n  {}\n  given: {}{}", quote(function.name), name(), mlpk_status_text(status),
       printable(manifest::signature_text(function)), joined(given),
       ranges.empty() ? "" : list_line("dimensions", ranges));
}

Request Device::request_for(const manifest::Descriptor& package, const manifest::Function& function,
                            const std::vector<Tensor>& inputs, int repeat,
                            const mlpk_remote_steps* steps) const {
  const mlpk_remote_request head = {.package = static_cast<uint32_t>(&package - packages_.data()),
                                    .name_bytes = static_cast<uint32_t>(function.name.size() + 1),
                                    .input_count = static_cast<uint32_t>(inputs.size()),
                                    .repeat = static_cast<uint16_t>(repeat),
                                    .reset = static_cast<uint8_t>(since_reset_.empty())};
  Request request{.kind = MLPK_REMOTE_CALL, .calls = repeat, .most_reply_bytes = welcome_.buffer_bytes};
  add_part(request.body, &head, sizeof head);
  if (steps != nullptr) {
    request.kind = MLPK_REMOTE_PROFILE;
    add_part(request.body, steps, sizeof *steps);
  }
  add_part(request.body, function.name.c_str(), head.name_bytes);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Tensor& input = inputs[i];
    check_input(function.inputs.at(i), input);
    const mlpk_remote_tensor tensor = {to_dlpack(input.dtype()), static_cast<uint32_t>(input.rank())};
    add_part(request.body, &tensor, sizeof tensor);
    add_part(request.body, input.shape().data(), input.shape().size() * sizeof(int64_t));
    add_part(request.body, input.bytes().data(), input.bytes().size());
  }
  return request;
}

double Device::milliseconds(uint64_t ticks) const {
  return 1e3 * static_cast<double>(ticks) / static_cast<double>(welcome_.ticks_per_second);
}

std::vector<StepTime> Device::profile(const manifest::Descriptor& package, const manifest::Function& function,
                                      const std::vector<Tensor>& inputs, size_t steps, int repeat) {
  if (!has_clock())
    fail("{} has no clock, so it cannot time its kernels\n  give one in its mlpk_agent_config", name());
  reset();
  std::vector<StepTime> times;
  for (size_t together = steps; times.size() < steps;) {
    const mlpk_remote_steps wanted = {static_cast<uint32_t>(times.size()),
                                      static_cast<uint32_t>(std::min(together, steps - times.size()))};
    const Reply reply = link_.exchange(request_for(package, function, inputs, repeat, &wanted));
    if (reply.status == MLPK_ERROR_MEMORY && together > 1) {
      together /= 2;
      continue;
    }
    if (reply.status == MLPK_ERROR_ARGUMENT)
      fail("the agent on {} cannot time kernels\n  build the firmware with this package's mlpk_agent.c",
           name());
    if (reply.status != MLPK_OK) refuse(function, inputs, reply.status);
    for (const mlpk_remote_time& time : Parts(reply.body, name()).take<mlpk_remote_time>(wanted.count))
      times.push_back({milliseconds(time.ticks), static_cast<int64_t>(time.runs)});
  }
  return times;
}

CallResult Device::call(const manifest::Descriptor& package, const manifest::Function& function,
                        const std::vector<Tensor>& inputs, int repeat) {
  Request request = request_for(package, function, inputs, repeat);
  const Clock::time_point start = Clock::now();
  const Reply reply = link_.exchange(request, since_reset_);
  const std::chrono::duration<double, std::milli> whole = Clock::now() - start;
  if (reply.status != MLPK_OK) refuse(function, inputs, reply.status);
  since_reset_.push_back(std::move(request));

  CallResult result;
  Parts parts(reply.body, name());
  for (const uint64_t ticks : parts.take<uint64_t>(repeat))
    result.milliseconds.push_back(has_clock() ? milliseconds(ticks) : whole.count() / repeat);
  const Sizes sizes = sizes_of(function.inputs, inputs);
  for (const manifest::Port& port : function.outputs)
    result.outputs.push_back(parts.take_tensor(port, sizes));
  return result;
}

}  // namespace mlpk::remote
