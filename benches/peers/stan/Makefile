# Compiles each Stan program once, and links it twice: as a CmdStan executable and as a library for nutpie.
#
#     make PEERS=~/.cache/priorwise-peers kidiq
#
# Everything is written under $(PEERS)/stan. Sources are copied there when their text changes, so a fresh checkout
# rebuilds nothing. After a change of flags, delete that folder.

ENV := $(PEERS)/env
CMDSTAN := $(ENV)/bin/cmdstan
MATH := $(CMDSTAN)/stan/lib/stan_math
BUILD := $(PEERS)/stan
CXX := $(firstword $(wildcard $(ENV)/bin/*-g++))

# CmdStan's own flags with its speed options. The last line keeps a library's code as fast as an executable's.
CXXFLAGS := -std=c++17 -pthread -w -O3 -march=native \
  -D_REENTRANT -DBOOST_DISABLE_ASSERTS -DTBB_INTERFACE_NEW -DSTAN_THREADS -DSTAN_NO_RANGE_CHECKS \
  $(addprefix -I,$(ENV)/include $(CMDSTAN)/src $(CMDSTAN)/stan/src $(MATH) \
    $(wildcard $(CMDSTAN)/lib/CLI11* $(CMDSTAN)/stan/lib/rapidjson* $(MATH)/lib/eigen* $(MATH)/lib/boost_* \
      $(MATH)/lib/sundials*/include $(MATH)/lib/sundials*/src/sundials)) \
  -fPIC -fvisibility=hidden -ftls-model=initial-exec
LIBS := -pthread -L$(ENV)/lib -Wl,--disable-new-dtags,-rpath,$(ENV)/lib -ltbb

PROGRAMS := $(basename $(wildcard *.stan))
.PHONY: FORCE $(PROGRAMS)
.SECONDARY:
.DELETE_ON_ERROR:
.SUFFIXES:
.SILENT:

$(PROGRAMS): %: $(BUILD)/%.cmdstan $(BUILD)/%.so

$(addprefix $(BUILD)/,$(wildcard *.stan *.cpp)): $(BUILD)/%: FORCE
	mkdir -p $(BUILD)
	cmp -s $* $@ || cp $* $@

$(BUILD)/header.hpp.gch:
	echo "compiling Stan's headers" >&2
	mkdir -p $(BUILD)
	echo '#include <stan/model/model_header.hpp>' > $(BUILD)/header.hpp
	$(CXX) $(CXXFLAGS) -x c++-header $(BUILD)/header.hpp -o $@

$(BUILD)/main.o:
	echo "compiling CmdStan" >&2
	mkdir -p $(BUILD)
	$(CXX) $(CXXFLAGS) -c $(CMDSTAN)/src/cmdstan/main.cpp -o $@

$(BUILD)/%.cpp: $(BUILD)/%.stan
	$(CMDSTAN)/bin/stanc --O1 $< --o=$@

$(BUILD)/%.o: $(BUILD)/%.cpp $(BUILD)/header.hpp.gch
	echo "compiling $*" >&2
	$(CXX) $(CXXFLAGS) -include $(BUILD)/header.hpp -c $< -o $@

$(BUILD)/%.cmdstan: $(BUILD)/%.o $(BUILD)/main.o
	$(CXX) $^ $(LIBS) -o $@

$(BUILD)/%.so: $(BUILD)/%.o $(BUILD)/bridge.o
	$(CXX) -shared $^ $(LIBS) -o $@
