; reduce.cu in AMD IL: adds up each group's elements by halving, in LDS.
il_cs_2_0
dcl_num_thread_per_group 256
dcl_raw_uav_id(0)                       ; the elements
dcl_raw_uav_id(1)                       ; a sum for each group
dcl_lds_id(0) 1024
dcl_literal l0, 1, 2, 512, 0

; Addresses are in bytes: r0.x is the thread's in LDS, r0.y its element's, and r0.z the sum's.
ishl r0.x___, vTidInGrpFlat.x, l0.y
ishl r0._y__, vAbsTidFlat.x, l0.y
ishl r0.__z_, vThreadGrpIdFlat.x, l0.y
uav_raw_load_id(0) r1.x___, r0.y
lds_store_id(0) r0.x, r1.x

; r2.x is half of the bytes that are left.
mov r2.x___, l0.z
whileloop
    fence_threads_lds
    ult r2._y__, r0.x, r2.x
    if_logicalnz r2.y
        iadd r2.__z_, r0.x, r2.x
        lds_load_id(0) r1._y__, r2.z
        add r1.x___, r1.x, r1.y
        lds_store_id(0) r0.x, r1.x
    endif
    ushr r2.x___, r2.x, l0.x
    ieq r2._y__, r2.x, l0.y
    break_logicalnz r2.y
endloop

if_logicalz r0.x
    uav_raw_store_id(1) mem0.x___, r0.z, r1.x
endif
end
