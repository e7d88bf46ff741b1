--- Runs the cases in this Neovim, against the `axiom` on the PATH, and exits.
package.path = vim.fs.dirname(vim.fs.abspath(debug.getinfo(1, "S").source:sub(2))) .. "/?.lua;" .. package.path

---@param run fun()
local function in_new_application(run)
  vim.cmd("silent %bwipeout!")
  local folder = vim.fn.tempname() .. " é 図"
  require("editor").axiom("init", folder)
  vim.fn.chdir(folder)
  vim.v.errmsg = ""
  run()
  assert(vim.v.errmsg == "", vim.v.errmsg)
end

---@return boolean
local function all_pass()
  local cases, failed = require("cases"), 0
  for _, case in ipairs(cases) do
    local ok, reason = xpcall(in_new_application, debug.traceback, case[2])
    io.stdout:write(ok and ("\nok   %s"):format(case[1]) or ("\nFAIL %s\n%s"):format(case[1], reason))
    io.stdout:flush()
    failed = failed + (ok and 0 or 1)
  end
  io.stdout:write(("\nneovim: %d passed, %d failed\n"):format(#cases - failed, failed))
  return failed == 0
end

-- After start-up, as for a person.
vim.schedule(function()
  local ran, result = pcall(all_pass)
  if not ran then
    io.stderr:write(tostring(result), "\n")
  end
  vim.cmd(ran and result and "qall!" or "cquit!")
end)
