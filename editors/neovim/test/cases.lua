--- Each case starts with no buffers, in a folder that `axiom init` has just filled.
local editor = require("editor")
local equal = editor.equal

local GRAPH = "app.axiom.json"
local MENTION = '"actionId": "action_add_task"'

---@type [string, fun()][]
local cases = {}

---@param name string
---@param run fun()
local function case(name, run)
  table.insert(cases, { name, run })
end

--- Commits a new state, as an agent would.
---@param id string
local function commit_state(id)
  local node = { id = id, kind = "state", valueType = { kind = "primitive", primitive = "number" }, initialValue = 0 }
  vim.fn.writefile({ vim.json.encode({ operations = { { op = "addNode", node = node } } }) }, "add.axiom-tx.json")
  editor.axiom("apply", GRAPH, "add.axiom-tx.json")
end

case("a slip gets the diagnostic of axiom check, and the quick fix mends it", function()
  editor.open(GRAPH)
  local original = vim.fn.getline(1, "$")
  editor.retype(MENTION, "action_add_tsak")
  local shown = editor.await_error_on("action_add_tsak")
  local check = vim.system({ "axiom", "check", "-", "--format", "json" }, { stdin = vim.fn.getline(1, "$") }):wait()
  local expected = vim.json.decode(check.stdout).files[1].errors[1]
  equal({ shown.code, shown.lnum + 1 }, { expected.code, expected.line })

  vim.lsp.buf.code_action({
    apply = true,
    filter = function(action)
      return action.title:find("action_add_task", 1, true) ~= nil
    end,
  })
  editor.await_no_errors()
  equal(vim.fn.getline(1, "$"), original)
end)

case("a mention leads to its definition", function()
  editor.open(GRAPH)
  editor.go_to(MENTION)
  local mention = vim.fn.line(".")
  vim.lsp.buf.definition()
  editor.await("the cursor to move", function()
    return vim.fn.line(".") ~= mention
  end)
  equal(vim.trim(vim.fn.getline(".")), '"action_add_task": {')
end)

case("a rename changes every mention, and axiom query sees the save", function()
  editor.open(GRAPH)
  local expected = table.concat(vim.fn.readfile(GRAPH), "\n"):gsub('"param_add_title"', '"param_heading"')
  editor.go_to('"targetId": "param_add_title"')
  vim.lsp.buf.rename("param_heading")
  editor.await_text("param_heading")
  vim.cmd.write()
  equal(table.concat(vim.fn.readfile(GRAPH), "\n"), expected)
  local answer = editor.axiom("query", GRAPH, "getNode", '{"id": "action_add_task"}')
  assert(answer:find('"param_heading"', 1, true), answer)
end)

case("a rename in one file of a split graph reaches the files that are not open", function()
  editor.axiom("split", GRAPH, "--max-nodes", "2")
  ---@param text string
  ---@return string[]
  local function files_with(text)
    return vim.tbl_filter(function(path)
      return table.concat(vim.fn.readfile(path), "\n"):find(text, 1, true) ~= nil
    end, vim.fn.glob("**/*.axiom-nodes.json", true, true))
  end
  local mentioning = files_with('"state_tasks"')
  assert(#mentioning > 2, vim.inspect(mentioning))

  editor.open(files_with('"id": "state_tasks"')[1])
  editor.go_to('"id": "state_tasks"')
  vim.lsp.buf.rename("state_chores")
  editor.await_text("state_chores")
  vim.cmd("silent wall")
  equal(files_with('"state_tasks"'), {})
  equal(files_with('"state_chores"'), mentioning)
  editor.axiom("check", GRAPH)
end)

case("only our file names are attached", function()
  local others = { "plain.json", "axiom.json", "other.policies.json" }
  local ours = { GRAPH, "a.axiom-nodes.json", "tasks.axiom-test.json", "add-notes.axiom-tx.json", "app.policies.json" }
  vim.fn.writefile({ "{}" }, "app.policies.json")
  for _, name in ipairs(others) do
    vim.fn.writefile(vim.fn.readfile(GRAPH), name)
    vim.cmd.edit(name)
    equal(vim.bo.filetype, "json")
  end
  for _, name in ipairs(ours) do
    editor.open(name)
    equal(vim.b.current_syntax, "json")
  end
  for _, name in ipairs(others) do
    equal({ name, editor.attached(vim.fn.bufnr("^" .. name .. "$")) }, { name, false })
  end
end)

case("each commit on disk reaches the buffer and the server", function()
  editor.open(GRAPH)
  editor.axiom("apply", GRAPH, "add-notes.axiom-tx.json")
  editor.await_text("field_task_notes")
  commit_state("state_second")
  editor.await_text("state_second")
  vim.cmd.edit({ bang = true })
  commit_state("state_third")
  editor.await_text("state_third")
  equal(vim.bo.modified, false)

  editor.retype('"fieldId": "field_task_notes"', "field_task_ntoes")
  local message = editor.await_error_on("field_task_ntoes").message
  assert(message:find("field_task_notes", 1, true), message)
end)

case("a commit reaches a hidden buffer that was opened through a symlink", function()
  vim.fn.mkdir("links")
  assert(vim.uv.fs_symlink("../" .. GRAPH, "links/other.axiom.json"))
  editor.open("links/other.axiom.json")
  local buffer = vim.api.nvim_get_current_buf()
  vim.cmd.enew()
  commit_state("state_new")
  editor.await("the hidden buffer to reload", function()
    return vim.deep_equal(vim.api.nvim_buf_get_lines(buffer, 0, -1, true), vim.fn.readfile(GRAPH))
  end)
end)

case("a commit neither replaces unsaved edits nor prompts about them", function()
  editor.open(GRAPH)
  editor.retype('"name": "Add task"', "Not saved yet")
  local typed = vim.fn.getline(1, "$")
  local prompted = false
  vim.api.nvim_create_autocmd("FileChangedShell", {
    buffer = 0,
    callback = function()
      prompted = true
    end,
  })
  commit_state("state_new")
  editor.idle()
  equal(prompted, false)
  equal(vim.fn.getline(1, "$"), typed)
end)

case("a missing binary is reported with the remedy", function()
  local path, notify, message = vim.env.PATH, vim.notify, ""
  ---@diagnostic disable-next-line: duplicate-set-field
  vim.notify = function(text)
    message = text
  end
  vim.env.PATH = vim.fn.getcwd()
  vim.cmd.edit(GRAPH)
  editor.idle()
  vim.env.PATH, vim.notify = path, notify
  assert(message:find("axiom was not found.*cargo install"), message)
end)

return cases
