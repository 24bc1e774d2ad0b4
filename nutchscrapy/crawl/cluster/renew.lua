-- Renew a lease, and post messages under it. Returns nil if it is lost; otherwise the milliseconds that it
-- runs, Redis's time, and which of the watched leases are gone.
-- KEYS: four of our own, the watched leases, then an inbox for each message. ARGV: six, then the messages.
local leader_key, lease_key, name_key, inbox_key = unpack(KEYS, 1, 4)
local me, leader, lease_ms, crawl = unpack(ARGV, 1, 4)
local call, watched = tonumber(ARGV[5]), tonumber(ARGV[6])

-- A lease holds the number of its last call. A lower one means that Redis has gone back to a snapshot.
local last_call = tonumber(redis.call('GET', lease_key) or -2)
if redis.call('GET', leader_key) ~= leader or last_call < call - 1 then
  return nil
end
if me == leader then
  redis.call('PEXPIRE', leader_key, lease_ms)
  redis.call('SET', name_key, crawl, 'PX', lease_ms)
end
redis.call('SET', lease_key, math.max(call, last_call), 'PX', lease_ms)
redis.call('PEXPIRE', inbox_key, 2 * lease_ms)

-- A call whose answer was lost is made again, but must not post twice.
if last_call < call then
  for message = 1, #ARGV - 6 do
    local inbox = KEYS[4 + watched + message]
    redis.call('XADD', inbox, '*', 'from', me, 'message', ARGV[6 + message])
    redis.call('PEXPIRE', inbox, 2 * lease_ms)
  end
end

local gone = {}
for place = 1, watched do
  if redis.call('EXISTS', KEYS[4 + place]) == 0 then
    table.insert(gone, place)
  end
end
-- No member's lease outlasts its leader's.
return {redis.call('PTTL', leader_key), redis.call('TIME'), gone}
