#!/bin/sh
# Checks a running mangrove, with nothing but sh and busybox wget. It works in the tenant
# mangrove-smoke and can be run again and again.
#
#   MANGROVE_URL     default http://127.0.0.1:8090
#   MANGROVE_TOKEN   or MANGROVE_TOKEN_FILE
#
# The admission hold needs two accounts that the proxy lists under one subscription. To check it,
# set MANGROVE_SMOKE_TENANT, MANGROVE_SMOKE_SUBSCRIPTION, MANGROVE_SMOKE_SENDER and
# MANGROVE_SMOKE_RECIPIENT. One note is then sent, let in and revoked in their names.
set -u

url=${MANGROVE_URL:-http://127.0.0.1:8090}
url=${url%/}
token=${MANGROVE_TOKEN:-}
if [ -z "$token" ] && [ -n "${MANGROVE_TOKEN_FILE:-}" ]; then
  IFS= read -r token <"$MANGROVE_TOKEN_FILE"
  token=${token%[[:cntrl:]]}
fi
if [ -z "$token" ]; then
  echo "set MANGROVE_TOKEN or MANGROVE_TOKEN_FILE" >&2
  exit 2
fi
passed=0 failed=0 skipped=0
tenant=mangrove-smoke subscription=smoke
newline='
'

# post ROUTE BODY: sets $status and $body. busybox shows no body unless the status is 2xx.
post() {
  said=$(no_proxy='*' http_proxy='' wget -q -S -O - --header "Authorization: Bearer $token" \
    --post-data "$2" "$url/internal/v1/$1" 2>&1)
  body=${said##*"$newline"}
  case $said in
    *HTTP/1.?\ *) status=${said#*HTTP/1.? } status=${status%%[!0-9]*} ;;
    *) status="no reply" ;;
  esac
}

# call ACCOUNT AS ROUTE FIELDS
call() {
  tuple='"tenantId":"'$tenant'","subsAccId":"'$subscription'","role":"smoke","userAccId":"'$1'"'
  post "$3" '{"tuple":{'"$tuple"'},"as":"'"$2"'",'"$4"'}'
}

# note ACCOUNT AS CELL CONTENT [FIELDS]
note() {
  call "$1" "$2" publish '"object":{"type":"MemoryNote","cell":"'"$3"'","content":"'"$4"'"}'"${5:+,$5}"
}

received() { call "$1" "$2" timeline '"reading":"received"'; }

# after TEXT: what follows TEXT in the last body, up to the next quote.
after() {
  rest=${body#*"$1"}
  echo "${rest%%\"*}"
}

# check WHAT STATUS [TEXT THAT THE BODY HAS] [TEXT THAT IT LACKS]
check() {
  flaw=
  case $body in *"${3:-}"*) ;; *) flaw="the reply lacks $3" ;; esac
  if [ -n "${4:-}" ]; then
    case $body in *"$4"*) flaw="the reply has $4" ;; esac
  fi
  [ "$status" = "$2" ] || flaw="expected $2, got $status"
  if [ -z "$flaw" ]; then
    passed=$((passed + 1)) && echo "ok    $1"
  else
    failed=$((failed + 1)) && echo "FAIL  $1: $flaw"
  fi
}

skip() { skipped=$((skipped + 1)) && echo "SKIP  $1: $2"; }

finish() {
  echo "$passed passed, $failed failed, $skipped skipped"
  exit $((failed > 0))
}

note smoke-alice service identity hello '"actor":"mangrove:actor:smoke-mallory:person"'
check "the actor comes from the tuple" 200 '"actor":"mangrove:actor:smoke-alice:service"' mallory
[ "$failed" = 0 ] || finish
run=$(after mangrove:act:)
group='"to":["mangrove:group:subscription:smoke"]'
licences='"groupsLicensed":true,"tenantLicensed":true'

right_token=$token token=wrong-$run
received smoke-alice person
check "a wrong token is refused" 401
token=$right_token

note smoke-alice service reach "$run" "$group"
check "a group needs its licence" 403
note smoke-alice person reach "$run" '"to":["mangrove:group:subscription:another"],'"$licences"
check "no licence reaches another subscription" 403
note smoke-alice person reach "$run" '"to":["mangrove:group:tenant:another"],'"$licences"
check "no licence reaches another tenant" 403

note smoke-alice person soil-ph "stale-$run" "$group,$licences"
note smoke-bob person soil-ph "bob-$run" "$group,$licences"
note smoke-alice person soil-ph "alice-$run" "$group,$licences"
object=mangrove:obj:$(after mangrove:obj:)
received smoke-carol person
check "an author's update replaces their claim" 200 "alice-$run" "stale-$run"
check "and leaves another author's" 200 "bob-$run"

call smoke-alice service revoke '"objectId":"'"$object"'","cell":"soil-ph"'
check "an agent cannot revoke" 403
call smoke-alice person revoke '"objectId":"'"$object"'","cell":"soil-ph"'
check "the human can" 200 '"type":"Delete"'
received smoke-carol person
check "the tombstone reaches the group" 200 "$object" "alice-$run"

post blob "mangrove smoke test"
blob='"blob":"'$(after '"blob":"')'"'
call smoke-alice service publish '"object":{"type":"MemoryFile","cell":"file","fileName":"smoke.txt",'"$blob}"
check "a file is posted" 200 "$blob"
object=mangrove:obj:$(after mangrove:obj:)
call smoke-alice person blob/fetch "$blob"
check "its author gets the bytes" 200 "mangrove smoke test"
call smoke-bob person blob/fetch "$blob"
check "knowing its digest is not enough" 404
call smoke-alice person revoke '"objectId":"'"$object"'","cell":"file"'
call smoke-alice person blob/fetch "$blob"
check "a revoked file is not served" 404

sender=${MANGROVE_SMOKE_SENDER:-} recipient=${MANGROVE_SMOKE_RECIPIENT:-}
tenant=${MANGROVE_SMOKE_TENANT:-} subscription=${MANGROVE_SMOKE_SUBSCRIPTION:-}
if [ -z "$tenant" ] || [ -z "$subscription" ] || [ -z "$sender" ] || [ -z "$recipient" ]; then
  why="it needs the proxy's membership list; set MANGROVE_SMOKE_TENANT, _SUBSCRIPTION, _SENDER and _RECIPIENT"
  skip "a stranger is refused" "$why"
  skip "the admission hold" "$why"
  finish
fi

note "$sender" service mangrove-smoke "$run" '"to":["mangrove:actor:stranger-'"$run"':person"]'
check "a stranger is refused" 403
note "$sender" service mangrove-smoke "held-$run" '"to":["mangrove:actor:'"$recipient"':service"]'
check "a member is reached" 200
[ "$status" = 200 ] || finish
activity=mangrove:act:$(after mangrove:act:) object=mangrove:obj:$(after mangrove:obj:)
if [ "${MANGROVE_ADMISSION:-}" = off ]; then
  skip "the admission hold" "MANGROVE_ADMISSION is off"
else
  received "$recipient" service
  check "the agent cannot read what is held" 200 "$activity" "held-$run"
  received "$recipient" person
  check "the human can" 200 "held-$run"
  if [ "${MANGROVE_ADMISSION:-}" = hold ]; then
    call "$recipient" person admit '"activityId":"'"$activity"'"'
  else
    call "$recipient" person react '"kind":"read","ref":"'"$object"'"'
  fi
  check "the human lets it in" 200
fi
received "$recipient" service
check "the agent reads what was let in" 200 "held-$run"
call "$sender" person revoke '"objectId":"'"$object"'","cell":"mangrove-smoke"'
check "the note is revoked again" 200
finish
