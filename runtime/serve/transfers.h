// Bounds the memory of bodies that are on their way in or out, without letting slow clients keep others out.
//
// A transfer counts for the bytes that it really holds. When all of them together pass the budget, the one
// that has gone longest without progress is dropped.
#pragma once

#include <cstddef>
#include <functional>
#include <list>

namespace mlpk::serve {

// For one thread.
class Transfers {
 public:
  explicit Transfers(size_t budget) : budget_(budget) {}

  class Transfer {
   public:
    // `drop` closes the connection.
    Transfer(Transfers& all, std::function<void()> drop) : all_(all), drop_(std::move(drop)) {}
    ~Transfer() { leave(); }
    Transfer(const Transfer&) = delete;
    Transfer& operator=(const Transfer&) = delete;

    // It has made progress, and now holds this much. That never drops itself.
    void hold(size_t bytes);

   private:
    void leave();

    Transfers& all_;
    std::function<void()> drop_;
    size_t bytes_ = 0;  // it is in the list unless this is 0
    std::list<Transfer*>::iterator place_;
  };

 private:
  size_t budget_;
  size_t held_ = 0;
  std::list<Transfer*> by_progress_;  // the latest is last
};

}  // namespace mlpk::serve
