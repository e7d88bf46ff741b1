--- What the tests do to the editor, and how they wait for it.
local M = {}

local TIMEOUT_MS = 30000

---@param what string
---@param condition fun(): any
function M.await(what, condition)
  local met = vim.wait(TIMEOUT_MS, function()
    return condition() and true or false
  end, 10)
  assert(met, "gave up waiting for " .. what)
end

---@param actual any
---@param expected any
function M.equal(actual, expected)
  if not vim.deep_equal(actual, expected) then
    error(("expected %s, got %s"):format(vim.inspect(expected), vim.inspect(actual)), 2)
  end
end

--- Runs the binary, which must succeed, and returns its output.
---@param ... string
---@return string
function M.axiom(...)
  local result = vim.system({ "axiom", ... }):wait()
  assert(result.code == 0, result.stdout .. result.stderr)
  return result.stdout
end

---@param buffer integer
---@return boolean
function M.attached(buffer)
  return #vim.lsp.get_clients({ bufnr = buffer, name = "axiom" }) == 1
end

--- Opens a file and waits for the server.
---@param path string
function M.open(path)
  vim.cmd.edit(vim.fn.fnameescape(path))
  M.await("the server to attach to " .. path, function()
    return M.attached(0)
  end)
end

--- The line on which the text first occurs, or 0.
---@param text string
---@return integer
function M.line_of(text)
  for number, line in ipairs(vim.api.nvim_buf_get_lines(0, 0, -1, true)) do
    if line:find(text, 1, true) then
      return number
    end
  end
  return 0
end

---@param text string
function M.await_text(text)
  M.await(text .. " in the buffer", function()
    return M.line_of(text) > 0
  end)
end

--- Puts the cursor inside the string that ends the first occurrence of the text.
---@param text string
function M.go_to(text)
  local line = M.line_of(text)
  assert(line > 0, text .. " is not in the buffer")
  local _, last = vim.fn.getline(line):find(text, 1, true)
  vim.api.nvim_win_set_cursor(0, { line, last - 2 })
end

--- Retypes the string that ends the first occurrence of the text.
---@param text string
---@param replacement string
function M.retype(text, replacement)
  M.go_to(text)
  vim.cmd.normal({ 'ci"' .. replacement, bang = true })
end

--- Waits for an error that covers exactly this string, with or without its quotes.
---@param token string
---@return vim.Diagnostic
function M.await_error_on(token)
  ---@return vim.Diagnostic?
  local function find()
    return vim.iter(vim.diagnostic.get(0, { severity = vim.diagnostic.severity.ERROR })):find(function(found)
      local covered = vim.fn.getline(found.lnum + 1):sub(found.col + 1, found.end_col)
      return covered:gsub('"', "") == token
    end)
  end
  M.await("an error on " .. token, find)
  return assert(find())
end

function M.await_no_errors()
  M.await("the errors to clear", function()
    return #vim.diagnostic.get(0, { severity = vim.diagnostic.severity.ERROR }) == 0
  end)
end

--- Lets time pass, where the test is that nothing happens.
function M.idle()
  vim.wait(500)
end

return M
