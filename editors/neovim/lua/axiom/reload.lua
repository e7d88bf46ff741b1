--- Shows an agent's commits as they land. By itself Neovim looks at a file only when it regains focus.
local M = {}

--- One save is several events, and another editor's may pass through an empty file.
local SETTLE_MS = 50

---@param buffer integer
---@param path string
local function reload(buffer, path)
  if not (vim.api.nvim_buf_is_loaded(buffer) and vim.uv.fs_stat(path)) then
    return
  end
  -- With unsaved edits :checktime would break into the typing with a prompt. :write still asks before overwriting.
  if not vim.bo[buffer].modified then
    vim.cmd.checktime(tostring(buffer))
  end
end

--- Reloads the buffer whenever its file changes, unless it has unsaved edits.
---@param buffer integer
function M.follow(buffer)
  local group = vim.api.nvim_create_augroup("axiom.reload." .. buffer, { clear = false })
  if #vim.api.nvim_get_autocmds({ group = group }) > 0 then
    return
  end
  local watcher, timer = assert(vim.uv.new_fs_event()), assert(vim.uv.new_timer())

  local function watch()
    watcher:stop()
    local path = vim.uv.fs_realpath(vim.api.nvim_buf_get_name(buffer))
    if not path then
      return
    end
    local settled = vim.schedule_wrap(function()
      reload(buffer, path)
    end)
    -- A commit renames a new file over the old one, so a watch on the file itself would fire only once.
    watcher:start(vim.fs.dirname(path), {}, function(_, name)
      if name == vim.fs.basename(path) and not timer:is_active() then
        timer:start(SETTLE_MS, 0, settled)
      end
    end)
  end

  watch()
  vim.api.nvim_create_autocmd({ "BufWritePost", "BufFilePost" }, { group = group, buffer = buffer, callback = watch })
  vim.api.nvim_create_autocmd("BufUnload", {
    group = group,
    buffer = buffer,
    callback = function()
      watcher:close()
      timer:close()
      vim.api.nvim_del_augroup_by_id(group)
    end,
  })
end

return M
