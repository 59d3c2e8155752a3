-- FCEUX's side of play_in_fceux.py. It reads three bytes of RAM, and writes none.
local WORLD, STAGE, MODE = 0x075F, 0x075C, 0x0770
local BUTTONS = { "A", "B", "select", "start", "up", "down", "left", "right" }

local pictures = assert(io.open(os.getenv("PIPES") .. "/pictures", "wb"))
local buttons = assert(io.open(os.getenv("PIPES") .. "/buttons", "rb"))

emu.speedmode("nothrottle")
movie.record(os.getenv("MOVIE"), 0) -- from power-on
while true do
    pictures:write(string.char(memory.readbyte(WORLD), memory.readbyte(STAGE), memory.readbyte(MODE)))
    pictures:write(gui.gdscreenshot(true))
    pictures:flush()
    local answer = buttons:read(1)
    if not answer then break end
    local pressed = {}
    for place, name in ipairs(BUTTONS) do
        pressed[name] = math.floor(answer:byte() / 2 ^ (place - 1)) % 2 == 1
    end
    joypad.set(1, pressed)
    emu.frameadvance()
end
movie.stop()
emu.exit()
