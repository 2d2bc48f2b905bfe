; ModuleID = 'reduce/reduce.cl'
source_filename = "reduce/reduce.cl"
target datalayout = "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024"
target triple = "spir64"

@reduce.partial = internal unnamed_addr addrspace(3) global [256 x float] undef, align 4

; Function Attrs: convergent norecurse nounwind
define dso_local spir_kernel void @reduce(float addrspace(1)* nocapture noundef readonly %x, float addrspace(1)* nocapture noundef writeonly %sums) local_unnamed_addr #0 !kernel_arg_addr_space !3 !kernel_arg_access_qual !4 !kernel_arg_type !5 !kernel_arg_base_type !5 !kernel_arg_type_qual !6 {
entry:
  %call = tail call spir_func i64 @_Z12get_local_idj(i32 noundef 0) #3
  %conv = trunc i64 %call to i32
  %call1 = tail call spir_func i64 @_Z13get_global_idj(i32 noundef 0) #3
  %arrayidx = getelementptr inbounds float, float addrspace(1)* %x, i64 %call1
  %0 = load float, float addrspace(1)* %arrayidx, align 4, !tbaa !7
  %idxprom = and i64 %call, 4294967295
  %arrayidx2 = getelementptr inbounds [256 x float], [256 x float] addrspace(3)* @reduce.partial, i64 0, i64 %idxprom
  store float %0, float addrspace(3)* %arrayidx2, align 4, !tbaa !7
  %call3 = tail call spir_func i64 @_Z14get_local_sizej(i32 noundef 0) #3
  %div = lshr i64 %call3, 1
  %conv4 = trunc i64 %div to i32
  %cmp.not29 = icmp eq i32 %conv4, 0
  br i1 %cmp.not29, label %for.cond.cleanup, label %for.body

for.cond.cleanup:                                 ; preds = %for.inc, %entry
  %cmp14 = icmp eq i32 %conv, 0
  br i1 %cmp14, label %if.then16, label %if.end19

for.body:                                         ; preds = %entry, %for.inc
  %step.030 = phi i32 [ %div13, %for.inc ], [ %conv4, %entry ]
  tail call spir_func void @_Z7barrierj(i32 noundef 1) #4
  %cmp6 = icmp ugt i32 %step.030, %conv
  br i1 %cmp6, label %if.then, label %for.inc

if.then:                                          ; preds = %for.body
  %add = add i32 %step.030, %conv
  %idxprom8 = zext i32 %add to i64
  %arrayidx9 = getelementptr inbounds [256 x float], [256 x float] addrspace(3)* @reduce.partial, i64 0, i64 %idxprom8
  %1 = load float, float addrspace(3)* %arrayidx9, align 4, !tbaa !7
  %2 = load float, float addrspace(3)* %arrayidx2, align 4, !tbaa !7
  %add12 = fadd float %1, %2
  store float %add12, float addrspace(3)* %arrayidx2, align 4, !tbaa !7
  br label %for.inc

for.inc:                                          ; preds = %for.body, %if.then
  %div13 = lshr i32 %step.030, 1
  %cmp.not = icmp ult i32 %step.030, 2
  br i1 %cmp.not, label %for.cond.cleanup, label %for.body

if.then16:                                        ; preds = %for.cond.cleanup
  %3 = load float, float addrspace(3)* getelementptr inbounds ([256 x float], [256 x float] addrspace(3)* @reduce.partial, i64 0, i64 0), align 4, !tbaa !7
  %call17 = tail call spir_func i64 @_Z12get_group_idj(i32 noundef 0) #3
  %arrayidx18 = getelementptr inbounds float, float addrspace(1)* %sums, i64 %call17
  store float %3, float addrspace(1)* %arrayidx18, align 4, !tbaa !7
  br label %if.end19

if.end19:                                         ; preds = %if.then16, %for.cond.cleanup
  ret void
}

; Function Attrs: convergent mustprogress nofree nounwind readnone willreturn
declare dso_local spir_func i64 @_Z12get_local_idj(i32 noundef) local_unnamed_addr #1

; Function Attrs: convergent mustprogress nofree nounwind readnone willreturn
declare dso_local spir_func i64 @_Z13get_global_idj(i32 noundef) local_unnamed_addr #1

; Function Attrs: convergent mustprogress nofree nounwind readnone willreturn
declare dso_local spir_func i64 @_Z14get_local_sizej(i32 noundef) local_unnamed_addr #1

; Function Attrs: convergent
declare dso_local spir_func void @_Z7barrierj(i32 noundef) local_unnamed_addr #2

; Function Attrs: convergent mustprogress nofree nounwind readnone willreturn
declare dso_local spir_func i64 @_Z12get_group_idj(i32 noundef) local_unnamed_addr #1

attributes #0 = { convergent norecurse nounwind "frame-pointer"="all" "min-legal-vector-width"="0" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "uniform-work-group-size"="true" }
attributes #1 = { convergent mustprogress nofree nounwind readnone willreturn "frame-pointer"="all" "no-trapping-math"="true" "stack-protector-buffer-size"="8" }
attributes #2 = { convergent "frame-pointer"="all" "no-trapping-math"="true" "stack-protector-buffer-size"="8" }
attributes #3 = { convergent nounwind readnone willreturn }
attributes #4 = { convergent nounwind }

!llvm.module.flags = !{!0, !1}
!opencl.ocl.version = !{!2}
!opencl.spir.version = !{!2}

!0 = !{i32 1, !"wchar_size", i32 4}
!1 = !{i32 7, !"frame-pointer", i32 2}
!2 = !{i32 1, i32 2}
!3 = !{i32 1, i32 1}
!4 = !{!"none", !"none"}
!5 = !{!"float*", !"float*"}
!6 = !{!"const", !""}
!7 = !{!8, !8, i64 0}
!8 = !{!"float", !9, i64 0}
!9 = !{!"omnipotent char", !10, i64 0}
!10 = !{!"Simple C/C++ TBAA"}
