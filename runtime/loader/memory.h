// Zeroed pages straight from the system.
#pragma once

#include <cstddef>
#include <string_view>

namespace mlpk::loader {

// They cost nothing until they are touched, which matters since a workspace is planned for the largest sizes.
class Pages {
 public:
  // `purpose` is for the message if there is no room.
  Pages(size_t size, std::string_view purpose);
  ~Pages();
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;

  void* data() const { return data_; }

 private:
  void* mapping_ = nullptr;
  size_t mapped_ = 0;
  void* data_ = nullptr;
};

}  // namespace mlpk::loader
