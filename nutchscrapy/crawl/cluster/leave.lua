-- Give a lease up before it expires, and the leader's too if it is ours.
local leader_key, lease_key, name_key, inbox_key = unpack(KEYS)
if redis.call('GET', leader_key) == ARGV[1] then
  redis.call('DEL', leader_key, name_key)
end
redis.call('DEL', lease_key, inbox_key)
