"""Seeded random PTX that compilers seldom emit: jumps into loops, guards and reused registers."""

import random

import yaml

HEAD = """
.visible .entry k{number}(.param .u64 x, .param .u64 y)
{{
.reg .pred %p<3>;
.reg .b32 %r<5>, %t, %at, %left;
.reg .b64 %x, %y, %address;
.shared .align 4 .b32 s[128];
ld.param.u64 %x, [x]; ld.param.u64 %y, [y];
mov.u32 %t, %tid.x; mov.u32 %r0, %ctaid.x; mov.u32 %left, 12;
mad.lo.u32 %at, %r0, 128, %t; mad.wide.u32 %y, %at, 4, %y;
mov.u32 %at, s; mad.lo.u32 %at, %t, 4, %at; st.shared.u32 [%at], %t;
ld.global.u32 %r1, [%x]; ld.global.u32 %r2, [%x+4]; mov.u32 %r3, 3; add.u32 %r4, %t, %r1;
setp.eq.u32 %p0, %r0, 1; setp.lt.u32 %p1, %r1, %r2; setp.lt.u32 %p2, %t, 20;
"""
# `%r` and `%p` stand for any register, but mostly for those that start out equal in all lanes.
COMMON = [
    "mov.u32 %r, 5",
    "mov.u32 %r, %r",
    "add.u32 %r, %r, 1",
    "mad.lo.u32 %r, %r, 3, %r",
    "selp.u32 %r, %r, 9, %p",
    "setp.lt.u32 %p, %r, %r",
    "not.pred %p, %p",
    "st.global.u32 [%y], %r",
    "ld.global.u32 %r, [%y]",
    "st.shared.u32 [%at], %r",
    "ld.shared.u32 %r, [%at]",
]
RARE = [
    "rem.u32 %r, %r, %r",
    "add.cc.u32 %r, %r, -4; addc.u32 %r, %r, 0",
    "and.b32 %r0, %r, 63; mad.wide.u32 %address, %r0, 4, %x; ld.global.u32 %r, [%address]",
    "ld.shared.u32 %r, [s+4]",
    "red.shared.add.u32 [s+4], %r",
    "red.global.add.f32 [%x+256], %r",
    "bar.sync 0",
    "bar.red.or.pred %p, 0, %p",
    "bar.warp.sync -1",
    "vote.sync.any.pred %p, %p, -1",
    "redux.sync.add.u32 %r, %r, -1",
    "activemask.b32 %r",
]


class Writer(random.Random):
    def filled(self, text):
        for kind, names in (("%r", "00112233334"), ("%p", "00112")):
            first, *rest = text.split(kind)
            text = first + "".join(
                kind + self.choice(names) * (not part[:1].isdigit()) + part for part in rest
            )
        return text

    def statement(self):
        text = self.choice(RARE if self.random() < 0.12 else COMMON)
        return f"{self.choice(['', '', '', '@%p ', '@!%p '] if ';' not in text else [''])}{text};"

    def jump(self, place, count):
        target, guard = self.randint(0, count), self.choice(["@%p", "@!%p", "@%p2"])
        if self.random() < 0.1:
            return f"{guard} ret;"
        if target > place:
            return f"{guard * (self.random() < 0.85)} bra B{target};"
        return f"sub.s32 %left, %left, 1; setp.gt.and.s32 %p0, %left, %r3, %p; @%p0 bra B{target};".replace(
            "%r3", self.choice(["0", "4", "9"])
        )

    def kernel(self, number):
        count, lines = self.randint(2, 9), []
        for place in range(count):
            lines += [f"B{place}:", *(self.statement() for _ in range(self.randint(1, 3)))]
            lines.append(self.jump(place, count))
        end = f"B{count}: mad.lo.u32 %r0, %r, 31, %r; st.global.u32 [%y], %r0;\n}}\n"
        return HEAD.format(number=number) + self.filled("\n".join((*lines, end)))


def write_spec(folder, seed, count):
    writer = Writer(seed)
    launches = [
        {"kernel": f"k{number}", "grid": 2, "block": writer.choice([32, 40, 128]), "args": ["x", "y"]}
        for number in range(count)
    ]
    spec = {
        "modules": {"main": {"file": "random.ptx"}},
        "buffers": {
            "x": {"type": "u32", "shape": 65, "random": {"min": 0, "max": 40}},
            "y": {"type": "u32", "shape": 256, "fill": 1},
        },
        "expect": {"y": 0},
        "cases": [{"name": launch["kernel"], "launches": [launch]} for launch in launches],
    }
    head = ".version 8.0\n.target sm_90\n.address_size 64\n"
    (folder / "random.ptx").write_text(head + "".join(map(writer.kernel, range(count))))
    (folder / "random.yaml").write_text(yaml.safe_dump(spec, sort_keys=False))
    return folder / "random.yaml"
