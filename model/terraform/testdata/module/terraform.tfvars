token    = "ops@pve!tf=hunter2"
password = "hunter2"
join     = "hunter2"
workers  = 2
sites = {
  ams = { cores = 8 }
  fra = {}
}
unused = 1
