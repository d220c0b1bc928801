// Zydis is loaded on demand and not linked: a program without threads never pays for it, and its
// symbols stay out of the program's scope.
#include "interpose/arch/x86_64/rewrite/decoder.h"

#include <Zydis/Zydis.h>
#include <array>

#include "core/base/lasting.h"
#include "interpose/arch/x86_64/rewrite/private_library.h"

namespace weft::patch {
namespace {

// Structures change between minor versions, so only the library of our headers will do.
constexpr int kMinorVersion = ZYDIS_VERSION_MINOR(ZYDIS_VERSION);
static_assert(ZYDIS_VERSION_MAJOR(ZYDIS_VERSION) == 4 && kMinorVersion < 10);

template <size_t Size>
constexpr std::array<char, Size> with_minor_version(const char (&text)[Size]) {
  std::array<char, Size> result = std::to_array(text);
  result[std::string_view(text).rfind('#')] = '0' + kMinorVersion;
  return result;
}

constexpr auto kLibrary = with_minor_version(WEFT_ZYDIS_FOLDER "/libZydis.so.4.#");
constexpr auto kNoLibrary =
    with_minor_version(WEFT_ZYDIS_FOLDER "/libZydis.so.4.# cannot be loaded");

// Written once, by load_decoder().
WEFT_LASTING ZydisDecoder decoder{};
WEFT_LASTING decltype(&ZydisDecoderDecodeInstruction) decode_instruction = nullptr;

bool is_jcc(const ZydisDecodedInstruction& decoded) {
  const int row = decoded.opcode & 0xf0;
  return decoded.opcode_map == ZYDIS_OPCODE_MAP_DEFAULT ? row == 0x70 : row == 0x80;
}

InstructionKind kind_of(const ZydisDecodedInstruction& decoded) {
  const bool relative = (decoded.attributes & ZYDIS_ATTRIB_IS_RELATIVE) != 0;
  const bool direct = decoded.raw.imm[0].is_relative;
  switch (decoded.mnemonic) {
    case ZYDIS_MNEMONIC_NOP: return relative ? InstructionKind::plain : InstructionKind::nop;
    case ZYDIS_MNEMONIC_INT3: return InstructionKind::breakpoint;
    case ZYDIS_MNEMONIC_ENDBR64: return InstructionKind::landing;
    case ZYDIS_MNEMONIC_RET: return InstructionKind::leave;
    case ZYDIS_MNEMONIC_JMP:
      if (direct) return InstructionKind::jump;
      return relative ? InstructionKind::leave : InstructionKind::table_jump;
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2: return InstructionKind::fixed;
    default: break;
  }
  switch (decoded.meta.category) {
    case ZYDIS_CATEGORY_COND_BR:
      return direct && is_jcc(decoded) ? InstructionKind::conditional : InstructionKind::fixed;
    case ZYDIS_CATEGORY_CALL: return InstructionKind::call;
    case ZYDIS_CATEGORY_INTERRUPT:
    case ZYDIS_CATEGORY_RET:
    case ZYDIS_CATEGORY_SYSCALL:
    case ZYDIS_CATEGORY_SYSRET:
    case ZYDIS_CATEGORY_UNCOND_BR: return InstructionKind::fixed;
    default: break;
  }
  const bool eip_relative = relative && decoded.address_width != 64;
  return direct || eip_relative ? InstructionKind::fixed : InstructionKind::plain;
}

bool beyond_sse(const ZydisDecodedInstruction& decoded) {
  const bool x87_opcode =
      decoded.opcode_map == ZYDIS_OPCODE_MAP_DEFAULT && (decoded.opcode & 0xf8) == 0xd8;
  return decoded.encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY || x87_opcode ||
         decoded.meta.isa_ext == ZYDIS_ISA_EXT_MMX;
}

// Adding zero is a fence.
bool counts_in_memory(const ZydisDecodedInstruction& decoded) {
  switch (decoded.mnemonic) {
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
    case ZYDIS_MNEMONIC_INC:
    case ZYDIS_MNEMONIC_DEC: break;
    default: return false;
  }
  const bool has_memory =
      (decoded.attributes & ZYDIS_ATTRIB_HAS_MODRM) && decoded.raw.modrm.mod != 3;
  return has_memory && (decoded.raw.imm[0].size == 0 || decoded.raw.imm[0].value.u != 0);
}

}  // namespace

const char* load_decoder() {
  if (decode_instruction) return nullptr;
  const Symbols library = load_privately(kLibrary.data());
  const uintptr_t init = library.find("ZydisDecoderInit").begin;
  const uintptr_t step = library.find("ZydisDecoderDecodeInstruction").begin;
  if (init == 0 || step == 0) return kNoLibrary.data();
  reinterpret_cast<decltype(&ZydisDecoderInit)>(init)(&decoder, ZYDIS_MACHINE_MODE_LONG_64,
                                                      ZYDIS_STACK_WIDTH_64);
  decode_instruction = reinterpret_cast<decltype(decode_instruction)>(step);
  return nullptr;
}

Instruction decode(uintptr_t address, uintptr_t limit) {
  ZydisDecoderContext context;
  ZydisDecodedInstruction decoded;
  if (!ZYAN_SUCCESS(decode_instruction(&decoder, &context, reinterpret_cast<const void*>(address),
                                       limit - address, &decoded))) {
    return {.address = address};
  }
  Instruction instruction{.address = address,
                          .kind = kind_of(decoded),
                          .length = decoded.length,
                          .condition = static_cast<uint8_t>(decoded.opcode & 0xf),
                          .beyond_sse = beyond_sse(decoded),
                          .counts_in_memory = counts_in_memory(decoded)};
  if (decoded.raw.imm[0].is_relative) {
    instruction.target = instruction.end() + decoded.raw.imm[0].value.s;
  } else if (decoded.attributes & ZYDIS_ATTRIB_IS_RELATIVE) {
    instruction.target = instruction.end() + decoded.raw.disp.value;
    instruction.rip_offset = decoded.raw.disp.offset;
  }
  return instruction;
}

}  // namespace weft::patch
