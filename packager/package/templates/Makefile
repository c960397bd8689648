# Rebuilds lib@NAME@.a from these sources with GCC or Clang, in another folder:
#
#   make -C THIS_FOLDER OUT=/tmp/@NAME@ CC=gcc CFLAGS=-g
#
# SPDX-License-Identifier: 0BSD

SRC := $(dir $(lastword $(MAKEFILE_LIST)))
OUT ?= build

FLAGS = @FLAGS@
STEMS =@STEMS@

# The only copy of the weights is inside the packaged library.
WEIGHTS_OFFSET = @WEIGHTS_OFFSET@
WEIGHTS_SIZE = @WEIGHTS_SIZE@

ifeq ($(realpath $(OUT)),$(realpath $(SRC)..))
$(error OUT is the folder of the packaged library, which holds the weights: choose another)
endif

.PHONY: all clean
.DELETE_ON_ERROR:

all: $(OUT)/lib@NAME@.a

OBJECTS = $(STEMS:%=$(OUT)/%.o) $(OUT)/@NAME@_weights.o

$(OUT)/lib@NAME@.a: $(OBJECTS)
	rm -f $@
	$(AR) rcs $@ $^

# For any other processor the sources fall back to plain C.
ifneq ($(filter @PROCESSOR@-%,$(shell $(CC) -dumpmachine)),)
@VARIANT_FLAGS@endif

$(OUT)/%.o: $(SRC)%.c $(wildcard $(SRC)*.h) | $(OUT)
	$(CC) $(FLAGS) $(VARIANT_FLAGS) -I$(SRC)../../../include $(CPPFLAGS) $(CFLAGS) -c $< -o $@

$(OUT)/@NAME@_weights.bin: $(SRC)../lib@NAME@.a | $(OUT)
	tail -c +$$(($(WEIGHTS_OFFSET) + 1)) $< | head -c $(WEIGHTS_SIZE) > $@

$(OUT)/@NAME@_weights.o: $(OUT)/@NAME@_weights.bin
	printf '%s\n' '.section .rodata.@NAME@_weights,"a"' '.balign @ALIGNMENT@' '.globl @NAME@_weights' \
	  '.hidden @NAME@_weights' '.type @NAME@_weights,%object' '.size @NAME@_weights,$(WEIGHTS_SIZE)' \
	  '@NAME@_weights:' '.incbin "$<"' '.section .note.GNU-stack,"",%progbits' > $(@:.o=.s)
	$(CC) $(CFLAGS) -Wno-unused-command-line-argument -c $(@:.o=.s) -o $@

$(OUT):
	mkdir -p $@

clean:
	rm -f $(OUT)/lib@NAME@.a $(OBJECTS) $(OUT)/@NAME@_weights.bin $(OUT)/@NAME@_weights.s
