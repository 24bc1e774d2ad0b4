-- Join the leader, or become it if there is none. Returns the leader's id, or nil, and Redis's time.
local leader_key, lease_key, name_key = unpack(KEYS)
local me, lease_ms, may_lead, crawl = unpack(ARGV)

local leader = redis.call('GET', leader_key)
if not leader and may_lead == '1' and (redis.call('GET', name_key) or crawl) == crawl then
  leader = me
  redis.call('SET', leader_key, me, 'PX', lease_ms)
  redis.call('SET', name_key, crawl, 'PX', lease_ms)
end
if leader then
  redis.call('SET', lease_key, 0, 'PX', lease_ms)
end
return {leader, redis.call('TIME')}
