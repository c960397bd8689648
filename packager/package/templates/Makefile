# Rebuilds lib@NAME@.a from these sources with GCC or Clang, in another folder:
#
#   make -C THIS_FOLDER OUT=/tmp/@NAME@ CC=gcc CFLAGS=-g
#
# SPDX-License-Identifier: 0BSD

SRC := $(dir $(lastword $(MAKEFILE_LIST)))
OUT ?= build

FLAGS = @FLAGS@
STEMS =@STEMS@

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
ifneq ($(filter @MACHINES@,$(shell $(CC) -dumpmachine)),)
@VARIANT_FLAGS@endif

$(OUT)/%.o: $(SRC)%.c $(wildcard $(SRC)*.h) | $(OUT)
	$(CC) $(FLAGS) $(MACHINE_FLAGS) $(VARIANT_FLAGS) -I$(SRC)../../../include $(CPPFLAGS) $(CFLAGS) -c $< -o $@

@WEIGHTS_RULES@$(OUT):
	mkdir -p $@

clean:
	rm -f $(OUT)/lib@NAME@.a $(OBJECTS) $(OUT)/@NAME@_weights.bin $(OUT)/@NAME@_weights.s
